import subprocess

import cv2
import numpy as np
import pytest
from pydicom import dcmread, uid
from pydicom.encaps import encapsulate, generate_frames

from models.imaging.geometry import WHOLE
from node.dicom.files.reader import Refusal, read_contents
from node.dicom.files.values import dataset_of, encode
from tests.support import needs
from tests.support.films import chest, film, save

CHESTS = {"chest_canon_dx_j2k", "chest_fuji_cr_no_header", "chest_philips_cr_j2k_lossy", "chest_philips_cr_jls_near"}


def read(dataset):
    return read_contents(encode(dataset)).image


def deep():
    return chest().astype(np.uint16) * 16


def table(entries, first=0, bits=16):
    item = dataset_of()
    item.add_new("LUTDescriptor", "US", [len(entries), first, bits])
    item.add_new("LUTData", "OW", np.asarray(entries, "<u2").tobytes())
    return [item]


def signed():
    dataset = film(deep())
    dataset.set_pixel_data(deep().astype(np.int16) - 2000, "MONOCHROME2", 16)
    return dataset


def as_rgb(pixels):
    dataset = film(chest(), SOPClassUID=uid.SecondaryCaptureImageStorage, Modality="OT")
    dataset.set_pixel_data(pixels, "RGB", 8)
    return dataset


SCRAMBLE = np.random.default_rng(0).permutation(256)
SAME_PICTURE = {
    "16 bits": lambda: film(deep()),
    "signed": signed,
    "MONOCHROME1": lambda: film(~chest(), PhotometricInterpretation="MONOCHROME1"),
    "MONOCHROME1 and INVERSE": lambda: film(
        ~chest(), PhotometricInterpretation="MONOCHROME1", PresentationLUTShape="INVERSE"
    ),
    "INVERSE": lambda: film(~chest(), PresentationLUTShape="INVERSE"),
    "negative slope": lambda: film(~chest(), RescaleSlope=-2, RescaleIntercept=600, WindowCenter=345, WindowWidth=600),
    "modality LUT": lambda: film(
        SCRAMBLE[chest()].astype(np.uint16), ModalityLUTSequence=table(np.argsort(SCRAMBLE), bits=12)
    ),
    "VOI LUT of 8 bits": lambda: film(
        SCRAMBLE[chest()].astype(np.uint16) * 4 + 7, VOILUTSequence=table(np.argsort(SCRAMBLE).repeat(4), 7, 8)
    ),
    "window of another depth": lambda: film(deep(), WindowCenter=128, WindowWidth=256),
    "window of no width": lambda: film(chest(), WindowCenter=0, WindowWidth=0),
    "empty window and slope": lambda: film(
        chest(), WindowCenter=None, WindowWidth=None, RescaleSlope=None, RescaleIntercept=None
    ),
    "bits above those stored": lambda: film(deep() | 0x8000, BitsStored=12, HighBit=11),
    "grey in RGB": lambda: as_rgb(np.dstack([chest()] * 3)),
    "wrong body part and view": lambda: film(chest(), BodyPartExamined="HIP", ViewPosition="LL"),
    "DERIVED": lambda: film(chest(), ImageType=["DERIVED", "PRIMARY"]),
    "the conventional image of three": lambda: film(chest(), SeriesDescription="Dual Energy Standard"),
}


@pytest.mark.parametrize("way", SAME_PICTURE)
def test_one_picture_stored_in_any_way_reads_the_same(way):
    assert np.abs(read(SAME_PICTURE[way]()).pixels.astype(int) - chest()).max() <= 1


def test_a_window_is_applied():
    shown = read(film(deep(), WindowCenter=2560, WindowWidth=3072)).pixels
    assert np.abs(shown - np.clip((chest() - 64.0) * 255 / 191, 0, 255)).max() <= 1.5


def test_padding_is_black_and_does_not_squeeze_the_greys():
    padded = deep()
    padded[:20] = 65535
    dataset = film(padded)
    dataset.add_new("PixelPaddingValue", "US", 65535)
    picture = read(dataset)
    assert picture.crop == WHOLE
    assert picture.pixels[:20].max() < 10
    assert np.corrcoef(picture.pixels[20:].ravel(), chest()[20:].ravel())[0, 1] > 0.999


@pytest.mark.parametrize(
    "syntax", [uid.RLELossless, uid.JPEG2000Lossless, uid.JPEGLSLossless, uid.DeflatedExplicitVRLittleEndian]
)
def test_lossless_compression_changes_nothing(syntax):
    dataset = film(deep())
    if syntax.is_deflated:
        dataset.file_meta.TransferSyntaxUID = syntax
    else:
        dataset.compress(syntax)
    assert np.array_equal(read(dataset).pixels, chest())


@pytest.mark.parametrize(
    ("command", "tolerance"),
    [
        ("dcmcjpeg +e1", 0),
        ("dcmcjpeg +el", 0),
        ("dcmcjpeg +eb", 3),
        ("dcmcjpeg +ee", 3),
        ("dcmconv +tb", 0),
        ("dcmconv +ti -F", 0),
    ],
)
def test_what_dcmtk_writes_reads_the_same(tmp_path, command, tolerance):
    name, *options = command.split()
    source = save(film(deep(), BitsStored=12, HighBit=11), tmp_path / "in.dcm")
    subprocess.run([needs.program(name), *options, source, tmp_path / "out.dcm"], check=True)
    assert np.abs(read_contents(tmp_path / "out.dcm").image.pixels.astype(int) - chest()).mean() <= tolerance


@pytest.mark.parametrize(
    ("attributes", "reason"),
    [
        ({"SOPClassUID": uid.DigitalXRayImageStorageForProcessing}, "FOR PROCESSING"),
        ({"PresentationIntentType": "FOR PROCESSING"}, "FOR PROCESSING"),
        ({"SOPClassUID": uid.CTImageStorage, "Modality": "CT"}, "not a radiograph"),
        ({"SOPClassUID": uid.SecondaryCaptureImageStorage, "Modality": "CT"}, "another modality"),
        ({"SeriesDescription": "PA Bone Suppression"}, "bone-suppressed"),
        ({"ImageType": ["DERIVED", "SECONDARY", "SOFT_TISSUE"]}, "dual-energy"),
        ({"QualityControlImage": "YES"}, "quality-control"),
        ({"SOPClassUID": uid.SecondaryCaptureImageStorage, "SeriesDescription": "AI heatmap"}, "annotated"),
        ({"NumberOfFrames": 30}, "30 frames"),
    ],
)
def test_what_is_not_the_conventional_image_is_skipped(attributes, reason):
    refusal = read(film(chest(), **attributes))
    assert refusal.status == "skipped"
    assert reason in refusal.reason


def test_a_chest_with_a_coloured_overlay_is_skipped():
    assert (
        "colour" in read(as_rgb(cv2.rectangle(np.dstack([chest()] * 3), (50, 50), (200, 200), (255, 0, 0), 3))).reason
    )


def test_a_blank_image_is_skipped():
    assert read(film(np.full((300, 300), 7, np.uint8))) == Refusal("skipped", "the image is blank")


@pytest.mark.parametrize("syntax", [uid.JPEG2000Lossless, uid.JPEGLSLossless, uid.RLELossless])
def test_cut_off_compressed_pixels_are_unreadable_and_not_grey(syntax):
    dataset = film(deep())
    dataset.compress(syntax)
    dataset.PixelData = encapsulate([next(generate_frames(dataset.PixelData))[:20_000]])
    assert read(dataset).status == "unreadable"


@pytest.mark.parametrize("length", [0, 100, 400, 100_000])
def test_a_cut_off_file_is_unreadable(length):
    assert read_contents(encode(film(chest()))[:length]).image.status == "unreadable"


def test_too_many_pixels_are_refused_before_decoding():
    assert "the limit is 50,000,000" in read(film(chest(), Rows=60000, Columns=60000)).reason


def test_every_shared_file_is_analysed_skipped_or_unreadable_rightly(analyser):
    paths, statuses = sorted(needs.data("dicom").rglob("*.dcm")), {}
    for path in paths:
        image = read_contents(path).image
        outcome = image if isinstance(image, Refusal) else analyser.analyse([image])[0]
        statuses[path.stem] = "skipped" if isinstance(outcome, str) else getattr(outcome, "status", "analysed")
    expected = dict.fromkeys(statuses, "skipped") | dict.fromkeys(CHESTS, "analysed")
    assert len(paths) == 33
    assert statuses == expected | {"chest_canon_dx_j2k_bad_marker": "unreadable"}


@pytest.mark.parametrize(
    "name", ["photo_htj2k", "photo_htj2k_lossless", "ct_rle", "ct_deflated", "mr_jpeg_lossless_p14", "mammo_ge_voi_lut"]
)
def test_the_compressions_of_files_that_are_skipped_unread_can_be_decoded(name):
    dataset = dcmread(needs.data(f"dicom/{name}.dcm"))
    dataset.SOPClassUID, dataset.Modality = uid.ComputedRadiographyImageStorage, "CR"
    image = read(dataset)
    assert "colour" in image.reason if name.startswith("photo") else image.pixels.std() > 20
