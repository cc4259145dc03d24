"""Find the films that would teach a network something false, with the model that is already at hand."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from models.calibration.parameters import Calibration
from models.calibration.population import Population
from models.datasets.labelled import FilmSet, Labelled, UnreadableFilm, by_patient, reading_threads
from models.imaging.geometry import UPRIGHT
from models.imaging.pixels import Pixels
from models.inference.analyser import SURE_OF_POSE
from models.inference.networks import Networks
from models.inference.picture import Picture
from models.numeric import Floats
from node.modelops.samples import Progress
from node.modelops.site_films import SUSPECTED

READ_AT_ONCE = 64
POPULATION_PATIENTS = 2000
STRANGER = 1.5
"""Two films count as strangers' below this many standard deviations of strangers' similarities."""


def screen(
    data: FilmSet, films: Sequence[Labelled], networks: Networks, calibration: Calibration, progress: Progress
) -> dict[str, str]:
    """Each film to leave out, with the reason."""
    reasons, vectors = dict[str, str](), dict[str, Floats]()
    for batch in _read(data, progress(list(films), "Screening films")):
        readable = {name: pixels for name, pixels in batch.items() if pixels is not None}
        reasons |= dict.fromkeys(batch.keys() - readable.keys(), "unreadable")
        for name, identity in zip(readable, networks.identify(list(readable.values())), strict=True):
            if identity.pose(SURE_OF_POSE) != UPRIGHT:
                reasons[name] = "turned, mirrored or inverted"
            elif calibration.gate.refusal(identity):
                reasons[name] = "not a frontal chest"
            else:
                vectors[name] = identity.vector.astype(np.float16)
    histories = by_patient(film for film in films if film.film in vectors)
    firsts = np.array([vectors[own[0].film] for own in histories[:POPULATION_PATIENTS]], float)
    population = calibration.population.adapted(firsts)
    for history in histories:
        odd = strangers(np.array([vectors[film.film] for film in history], float), population)
        reasons |= {history[index].film: SUSPECTED for index in odd}
    return reasons


def strangers(vectors: Floats, population: Population) -> list[int]:
    """Which of one record's films are unlike most of the others. Of two that differ, either may be the wrong one."""
    centred = population.centre(vectors)
    alike = centred @ centred.T > STRANGER * np.linalg.norm(population.covariance)
    return [index for index, row in enumerate(alike) if row.sum() - 1 < (len(row) - 1) / 2]


def _read(data: FilmSet, films: Iterable[Labelled]) -> Iterator[dict[str, Pixels | None]]:
    def seen(film: Labelled) -> tuple[str, Pixels | None]:
        try:
            return film.film, Picture.of(data.pixels(film)).pixels
        except UnreadableFilm:
            return film.film, None

    remaining = iter(films)
    with ThreadPoolExecutor(reading_threads()) as pool:
        while batch := list(itertools.islice(remaining, READ_AT_ONCE)):
            yield dict(pool.map(seen, batch))
