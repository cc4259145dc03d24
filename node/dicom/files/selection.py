"""What a header alone can rule out. Body part and view are often wrong, so those are left to the pixels."""

import re

from pydicom import Dataset, uid

from node.dicom.files.values import items, text, whole

FILM_CLASSES = (
    uid.ComputedRadiographyImageStorage,
    uid.DigitalXRayImageStorageForPresentation,
    uid.SecondaryCaptureImageStorage,
    uid.MultiFrameGrayscaleByteSecondaryCaptureImageStorage,
    uid.MultiFrameGrayscaleWordSecondaryCaptureImageStorage,
)
RADIOGRAPHY = ("CR", "DX", "DR", "RG")
# What digitisers and gateways call a radiograph.
UNSPECIFIC = ("OT", "SC", "")
MAKER, SERIES_PREFIX = "priorcheck", "Automated QA: "

SPECIAL_PROCESSING = re.compile(
    r"BONE ?(SUPP?R|REMOV|SUBTR|ONLY|IMAGE|FREE)|RIB ?SUPP?R|DEBONE|SOFT ?TISSUE|\bBSI?\b|DUAL ?ENERGY|\bDES\b"
    r"|(LOW|HIGH) ?ENERGY|SUBTRACT|TOMOSYNTH"
)
ANNOTATED = re.compile(
    r"\b(AI|CAD[EX]?|HEAT ?MAP|OVERLAY|ANNOTATED|SCREEN ?(SAVE|SHOT)|CLEARREAD|RIVERAIN|LUNIT|QURE|QXR|ANNALISE|GLEAMER"
    r"|MILVUE|OXIPIT|AIDOC|VUNO)\b"
)


def is_ours(dataset: Dataset) -> bool:
    return text(dataset, "Manufacturer") == MAKER and text(dataset, "SeriesDescription").startswith(SERIES_PREFIX)


def made_by_software(dataset: Dataset) -> bool:
    return bool(ANNOTATED.search(_words(dataset, "ImageType", "SeriesDescription", "Manufacturer")))


def why_not_a_film(dataset: Dataset) -> str | None:
    """The reason to skip an object without looking at its pixels, if there is one."""
    sop_class, modality = uid.UID(text(dataset, "SOPClassUID")), text(dataset, "Modality").upper()
    if is_ours(dataset):
        return "it is one of priorcheck's own results"
    intent = _words(dataset, "PresentationIntentType")
    if sop_class == uid.DigitalXRayImageStorageForProcessing or intent == "FOR PROCESSING":
        return "it is a raw image, FOR PROCESSING"
    if sop_class not in FILM_CLASSES and not (
        modality in RADIOGRAPHY and sop_class.name == sop_class and "Rows" in dataset
    ):
        return f"it is not a radiograph ({sop_class.name if sop_class.name != sop_class else 'an unknown SOP class'})"
    if sop_class not in FILM_CLASSES[:2] and modality not in RADIOGRAPHY + UNSPECIFIC:
        return "it is a screen capture of another modality"
    if (frames := whole(dataset, "NumberOfFrames") or 1) > 1:
        return f"it has {frames} frames"
    if "YES" in (_words(dataset, "QualityControlImage"), _words(dataset, "QualityControlSubject")):
        return "it is a quality-control image"
    described = _words(dataset, "ImageType", "SeriesDescription", "DerivationDescription")
    # A dual-energy protocol puts its name on all three of its images, the conventional one too.
    conventional = re.search(r"\b(STANDARD|CONVENTIONAL|COMPOSITE)\b", described)
    derivations = " ".join(_words(item, "CodeMeaning") for item in items(dataset, "DerivationCodeSequence"))
    if SPECIAL_PROCESSING.search(f"{described} {derivations}") and not conventional:
        return "it is a bone-suppressed or dual-energy image"
    # Makers of X-ray rooms also sell "AI" processing, so an ORIGINAL image is not judged by these words.
    original = sop_class in FILM_CLASSES[:2] and "DERIVED" not in described and "SECONDARY" not in described
    if not original and made_by_software(dataset):
        return "it is another product's annotated image"
    return None


def _words(dataset: Dataset, *keywords: str) -> str:
    return re.sub(r"[\W_]+", " ", " ".join(text(dataset, keyword) for keyword in keywords)).strip().upper()
