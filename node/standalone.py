"""The checks on files, with no PACS, configuration or store."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from models.inference.analyser import Analyser
from models.inference.manifest import SHIPPED, Manifest
from models.inference.networks import Device, Networks
from node.checks.context import Context
from node.checks.film import check_film
from node.dicom.files.decoder import Decoder
from node.dicom.files.reader import Refusal
from node.dicom.files.values import encode
from node.domain.film import Film, Header
from node.domain.result import CheckedFilm, Result
from node.modelops.registry import load_model
from node.records.analysing import analyse
from node.records.lines import image_line
from node.results.attachments import attachments
from node.results.structured_report import build_report
from node.support.errors import NodeError


@dataclass(frozen=True)
class Read:
    path: Path
    header: Header | None
    film: Film | Refusal


class Standalone:
    def __init__(self, decoder: Decoder, device: Device, model: Path = SHIPPED) -> None:
        self.manifest, calibration = load_model(model)
        self.context = Context.alone(calibration)
        self._analyser = Analyser(Networks(self.manifest, device), self.context.calibration.gate)
        self._decoder, self._ids = decoder, itertools.count(1)

    def read(self, paths: Sequence[Path]) -> Iterator[Read]:
        size = self._analyser.networks.batch
        for batch in (paths[start : start + size] for start in range(0, len(paths), size)):
            contents = [self._decoder.read(path) for path in batch]
            for path, each, outcome in zip(batch, contents, analyse(self._analyser, contents), strict=True):
                if isinstance(outcome, Refusal):
                    yield Read(path, each.header, outcome)
                else:
                    assert each.header is not None
                    yield Read(path, each.header, Film(next(self._ids), each.header, outcome))

    def check(self, read: Read, priors: Sequence[Film]) -> tuple[dict[str, Any], CheckedFilm | None]:
        if isinstance(read.film, Refusal):
            return image_line(read.header, str(read.path), read.film.status, read.film.reason), None
        result = check_film(read.film, priors, self.context)
        original = next((prior.header for prior in priors if result.copy_of and prior.id == result.copy_of.film), None)
        line = image_line(read.header, str(read.path), "analysed", None, result, copy_of=original)
        return line, CheckedFilm(read.film.id, read.film.header, result, [prior.header for prior in priors])


def check_file(path: Path, device: Device, model: Path) -> tuple[Film, Result]:
    """One film, with no priors. It is analysed in memory, and its ID is no stored film's."""
    with Decoder() as decoder:
        (read,) = (alone := Standalone(decoder, device, model)).read([path])
    if isinstance(film := read.film, Refusal):
        raise NodeError(f"{path} is {film.status}: {film.reason}.\nName a DICOM file of a frontal chest film.")
    return replace(film, id=0), check_film(film, [], alone.context)


SUFFIXES = {"SR": ".sr.dcm", "OT": ".sc.dcm", "PR": ".pr.dcm"}


def write_results(
    folder: Path, name: str, film: Film, checked: CheckedFilm, priors: Sequence[Film], manifest: Manifest
) -> Iterator[Path]:
    """A number is added to `name` where a file would be overwritten."""
    stems = (f"{name}{f'-{count}' if count > 1 else ''}" for count in itertools.count(1))
    stem = next(each for each in stems if not any((folder / f"{each}{end}").exists() for end in SUFFIXES.values()))
    report, films = build_report([checked], manifest), {each.id: each for each in (film, *priors)}
    for dataset in (report, *attachments(report, [checked], films.get)):
        (path := folder / f"{stem}{SUFFIXES[dataset.Modality]}").write_bytes(encode(dataset))
        yield path
