"""The films that a user names: a stored study's, or one in a file."""

from pathlib import Path
from typing import TYPE_CHECKING

from models.inference.manifest import Manifest
from node.domain.film import Film
from node.records.records import Records
from node.support.errors import NodeError

if TYPE_CHECKING:
    from models.inference.networks import Device

NOT_STORED = 0


def stored_films(records: Records, name: str) -> list[Film]:
    """By Study Instance UID, accession number or SOP Instance UID."""
    images = records.store.images
    # A study that was fetched or audited has images, but was never forwarded.
    studies = [study.uid for study in records.store.studies.named(name)] or [name]
    named = name and ([image for study in studies for image in images.of_study(study)] or images.with_uid(name))
    if not named:
        raise NodeError(
            f"{name!r} is neither a file nor the UID or accession number of a stored study.\n"
            "Run `priorcheck studies` to see them."
        )
    if matching := list(filter(None, (records.reanalyse(image.id) for image in named))):
        return matching
    reason = next(filter(None, (image.reason for image in named)), "the present networks have not analysed it")
    raise NodeError(f"the study {name} has no film to compare: {reason}.\nRun `priorcheck show {name}` to see it.")


def film_in_file(records: Records, manifest: Manifest, device: "Device", path: Path) -> Film:
    """It is analysed in memory, and never stored."""
    from models.inference.analyser import Analyser
    from models.inference.networks import Networks
    from node.dicom.files.decoder import Decoder
    from node.dicom.files.reader import Refusal
    from node.records.analysing import analyse

    with Decoder() as decoder:
        analyser = Analyser(Networks(manifest, device), records.calibration.gate)
        contents = decoder.read(path)
    (outcome,) = analyse(analyser, [contents])
    if isinstance(outcome, Refusal):
        raise NodeError(f"{path} is {outcome.status}: {outcome.reason}.\nName a DICOM file of a frontal chest film.")
    assert contents.header is not None
    return Film(NOT_STORED, contents.header, outcome)
