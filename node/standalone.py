"""The checks on files, with no PACS, configuration or store."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from models.inference.analyser import Analyser
from models.inference.manifest import SHIPPED
from models.inference.networks import Device, Networks
from node.checks.context import Context
from node.checks.film import check_film
from node.dicom.files.decoder import Decoder
from node.dicom.files.reader import Refusal
from node.domain.checked import CheckedFilm
from node.domain.film import Film, Header
from node.modelops.registry import load_model
from node.records.analysing import analyse
from node.records.lines import image_line
from node.support.errors import NodeError


@dataclass(frozen=True)
class Read:
    path: Path
    header: Header | None
    film: Film | Refusal


class Standalone:
    def __init__(self, decoder: Decoder, device: Device, model: Path = SHIPPED) -> None:
        self.manifest, calibration = load_model(model)
        self._context = Context.alone(calibration)
        self._analyser = Analyser(Networks(self.manifest, device), self._context.calibration.gate)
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
        result = check_film(read.film, priors, self._context)
        original = next((prior.header for prior in priors if result.copy_of and prior.id == result.copy_of.film), None)
        line = image_line(read.header, str(read.path), "analysed", None, result, copy_of=original)
        return line, CheckedFilm(read.film.id, read.film.header, result, [prior.header for prior in priors])


def check_file(path: Path, device: Device, model: Path) -> CheckedFilm:
    """One film, with no priors."""
    with Decoder() as decoder:
        alone = Standalone(decoder, device, model)
        line, checked = alone.check(next(alone.read([path])), [])
    if checked is None:
        raise NodeError(f"{path} is {line['status']}: {line['reason']}.")
    return checked
