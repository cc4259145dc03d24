"""Open whatever holds the films, and give each patient a split."""

import contextlib
import itertools
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from models.datasets import nih
from models.datasets.labelled import TRAIN, FilmSet, Labelled, LabelledSet, UnreadableFilm, by_patient, reading_threads
from models.datasets.splits import held_out, with_splits
from models.errors import ModelError
from node.config.settings import Config
from node.modelops import rsna
from node.modelops.opening import open_records
from node.modelops.site_films import SUSPECTED, DicomFolder, FileProgress, StoredFilms
from storage.store import Store


@contextlib.contextmanager
def open_dataset(folder: Path | None, config: Callable[[], Config], progress: FileProgress) -> Iterator[FilmSet]:
    """With no folder, the node's store; only then is the configuration asked for."""
    with contextlib.ExitStack() as stack:
        data: FilmSet
        if folder is None:
            settings = config()
            store = stack.enter_context(Store(settings.data_dir, settings.key_path))
            data = StoredFilms(open_records(settings, store)[0].films)
        elif not folder.is_dir():
            raise ModelError(f"the films are no longer in {folder}.\nName their folder with --films.")
        elif (folder / "films.csv").exists():
            data = LabelledSet(folder)
        elif any(folder.glob(nih.ENTRIES)) and not (folder / rsna.BOXES).exists():
            data = nih.NihSet(folder)
        elif (folder / rsna.BOXES).exists():
            data = rsna.RsnaSet(folder)
        else:
            data = DicomFolder(folder, stack, progress)
        data.films = with_splits(data.films)
        yield data


def readable(data: FilmSet, films: Sequence[Labelled]) -> list[Labelled]:
    """A blank or damaged file, which any archive has, is found only when its pixels are read."""

    def is_readable(film: Labelled) -> bool:
        with contextlib.suppress(UnreadableFilm):
            return bool(data.pixels(film).size)
        return False

    with ThreadPoolExecutor(reading_threads()) as pool:
        return list(itertools.compress(films, pool.map(is_readable, films)))


def unseen(data: FilmSet) -> tuple[Sequence[Labelled], Sequence[Labelled]]:
    """The films to fit on, and those to judge by.

    A misfile that is only suspected stays: leaving out the worst true pairs would set the thresholds too low.
    """
    return held_out([film for film in data.films if data.oddities.get(film.film, SUSPECTED) == SUSPECTED])


def counts(data: FilmSet) -> Iterator[dict[str, object]]:
    """A JSON line for each use of the films."""
    learned = [film for film in data.films if film.split == TRAIN and film.film not in data.oddities]
    for use, rows in zip(("train", "calibrate", "compare"), (learned, *unseen(data)), strict=True):
        yield {
            "use": use,
            "patients": len(by_patient(rows)),
            "films": len(rows),
            "follow_ups": len(rows) - len(by_patient(rows)),
            "labelled": sum(bool(row.labels or row.rsna_class) for row in rows),
            "boxed": sum(row.film in data.drawn for row in rows),
        }
