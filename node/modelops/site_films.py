"""A site's own films as a set to train on: a folder of DICOM, or the node's store. Nothing is copied out of either."""

import contextlib
import queue
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import datetime
from pathlib import Path

from models.datasets.labelled import FilmSet, Labelled, UnreadableFilm
from models.errors import ModelError
from models.imaging.pixels import Pixels
from models.inference.analysis import Analysis
from node.checks.record import Entry
from node.dicom.files.decoder import Decoder
from node.dicom.files.header import read_header
from node.dicom.files.reader import Refusal, read_dataset
from node.dicom.files.selection import why_not_a_film
from node.domain.film import Header
from node.records.alerts import Alerts
from node.records.films import Films
from node.support.errors import Skipped, Unreadable
from node.support.folders import files_in
from storage.alerts import AlertState

SUSPECTED = "suspected misfile"
FileProgress = Callable[[list[Path], str], Iterable[Path]]


class DicomFolder(FilmSet):
    """Only headers are read at first. Pixels are decoded as the node does it, by a process for each thread."""

    kind = "a folder of DICOM"

    def __init__(self, folder: Path, stack: contextlib.ExitStack, progress: FileProgress) -> None:
        self._folder, self._stack = folder, stack
        self._idle: queue.SimpleQueue[Decoder] = queue.SimpleQueue()
        records: dict[str, dict[str, Header]] = {}
        for path in progress(files_in(folder), "Reading headers"):
            if (header := film_header(path)) and header.patient_key:
                records.setdefault(header.patient_key, {})[path.relative_to(folder).as_posix()] = header
        super().__init__(row for record in records.values() for row in rows_of(record))
        if not self.films:
            raise ModelError(
                f"{folder} holds no films.csv, no NIH or RSNA table, and no DICOM radiograph with a patient ID.\n"
                "See docs/training.md for the sources that can be read."
            )

    def pixels(self, film: Labelled) -> Pixels:
        try:
            decoder = self._idle.get_nowait()
        except queue.Empty:
            decoder = self._stack.enter_context(Decoder())
        image = decoder.read(self._folder / film.film).image
        self._idle.put(decoder)
        if isinstance(image, Refusal):
            raise UnreadableFilm(f"{self._folder / film.film} cannot be used: {image.reason}.")
        return image.pixels


class StoredFilms(FilmSet):
    """The node has gated, straightened and checked them already. A film is named by its number in the store."""

    kind, vetted = "the node's store", True

    def __init__(self, films: Films) -> None:
        super().__init__([])
        self._images, alerts = films.store.images, Alerts(films)
        for patient in reversed(self._images.patients()):
            record = [entry for image in self._images.of_patient(patient)[:1] for entry in films.record(image)]
            self.films += rows_of({str(each.id): each.header for each in record if not _repeats(each)})
            self.oddities |= {str(each.id): reason for each in record if (reason := _doubt(each, alerts))}
        if not self.films:
            raise ModelError("the store holds no films with a patient ID.\nFill it with `priorcheck audit --store`.")

    def pixels(self, film: Labelled) -> Pixels:
        if (stored := self._images.analysis(int(film.film))) is None:
            raise UnreadableFilm(f"film {film.film} has left the store.")
        return Analysis.from_bytes(*stored).pixels


def film_header(path: Path) -> Header | None:
    """None unless the header is a chest film's. Whatever else an archive holds is passed over."""
    try:
        dataset = read_dataset(path, pixels=False)
        return None if why_not_a_film(dataset) else read_header(dataset).model_copy(update={"filing": {}})
    except (Skipped, Unreadable):
        return None


def rows_of(record: Mapping[str, Header]) -> Iterator[Labelled]:
    """One film of each study: a second is often the same exposure. Namesakes under the same ID are left out."""
    names = sorted(record, key=lambda name: record[name].acquired or datetime.max)
    studies: dict[str, str] = {}
    known: dict[tuple[object, ...], Header] = {}
    for name in reversed(names):
        header = record[name]
        if not any(header.conflict(other) for other in known.values()):
            known[header.issuer, header.birth_date] = header
            if header.view or header.study_instance_uid not in studies:
                studies[header.study_instance_uid] = name
    for order, name in enumerate(reversed(studies.values())):
        header = record[name]
        day = header.acquired.date() if header.acquired else None
        stated = header.model_dump(include={"sex", "age", "view"})
        yield Labelled(film=name, patient=header.patient_id, order=order, day=day, **stated)


def _repeats(entry: Entry) -> bool:
    return bool(entry.result and entry.result.repeats)


def _doubt(entry: Entry, alerts: Alerts) -> str | None:
    if entry.result and entry.result.copy_of:
        return "copy"
    if entry.accused:
        return "confirmed misfile" if alerts.reviewed(entry.id, AlertState.CONFIRMED) else SUSPECTED
    return None
