"""An archive with known answers, audited by the code that `priorcheck audit` runs."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from models.calibration.parameters import Calibration
from models.inference.manifest import Versions
from node.domain.film import Film
from node.domain.result import Result
from node.modelops.samples import histories_of, is_adult, look_alike_on_paper, refiled
from node.records import importing
from node.records.films import Films, result_of
from node.records.records import Records
from storage.store import Store


class KnownArchive:
    def __init__(self, records: Records) -> None:
        self._records = records
        self._images: dict[int, int] = {}

    def add(self, films: Sequence[Film]) -> None:
        self._images |= {film.id: importing.enter(self._records, film.header, film.analysis) for film in films}
        for image in importing.in_date_order(self._records, (self._images[film.id] for film in films)):
            importing.check(self._records, image)

    def result(self, film: Film) -> Result:
        result = result_of(self._records.store.images.get(self._images[film.id]))
        assert result is not None
        return result

    def likely_owner(self, film: Film) -> str | None:
        header = self._records.films.header_of(self.result(film).likely_owner)
        return header.patient_id if header else None


@contextmanager
def audited(films: Sequence[Film], calibration: Calibration) -> Iterator[KnownArchive]:
    with tempfile.TemporaryDirectory() as scratch, Store(Path(scratch, "store"), Path(scratch, "key")) as store:
        archive = KnownArchive(Records(Films(store, Versions.parse(calibration.thresholds.model)), calibration))
        archive.add(films)
        yield archive


def follow_ups(films: Sequence[Film]) -> list[Film]:
    """The adults' films that have an adult prior. `films` are in each patient's order."""
    return [film for history in histories_of(filter(is_adult, films)) for film in history[1:]]


def misfile(
    films: Sequence[Film], seed: int, look_alike: bool = False, first: bool = False
) -> list[tuple[Film, Film, Film]]:
    """For half of the records: the film that is displaced, the one that takes its place, and that one as misfiled.

    The misfiled film leaves its own record, as it would in life. With `first`, it lands in a record with no prior.
    """
    random = np.random.default_rng(seed)
    histories = histories_of(filter(is_adult, films))
    eligible = [history for history in histories if (len(history) == 1) == first]
    chosen = [eligible[index] for index in random.permutation(len(eligible))[: len(eligible) // (8 if first else 2)]]
    taken = {history[0].header.patient_id for history in chosen}
    donors = [film for history in histories for film in history[first:] if film.header.patient_id not in taken]
    donors, planted = [donors[index] for index in random.permutation(len(donors))], []
    for history in chosen:
        slot = history[0] if first else history[random.integers(1, len(history))]
        if donor := next((film for film in donors if not look_alike or look_alike_on_paper(film, slot)), None):
            donors = [film for film in donors if film.header.patient_id != donor.header.patient_id]
            planted.append((slot, donor, refiled(donor, slot)))
    return planted
