"""A result's objects as files."""

import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path

from models.inference.manifest import Manifest
from node.dicom.files.writer import encode
from node.domain.checked import CheckedFilm
from node.domain.film import Film
from node.results.attachments import attachments
from node.results.structured_report import build_report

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
