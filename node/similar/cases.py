"""The stored films that are most like a given one: a search by vectors, and then a ranking of what it finds."""

import math
import threading
from collections import Counter
from dataclasses import dataclass

import numpy as np

from models.calibration.parameters import Calibration
from models.imaging.geometry import Box
from models.inference.manifest import Manifest
from models.retrieval.features import Candidates, Features, shortlist
from models.retrieval.rerank import CANDIDATES, PLAIN, REGION_CANDIDATES, Reranker
from node.checks.findings import check_findings, film_probabilities
from node.domain.film import Film, Header
from node.domain.result import Finding
from node.records.films import Films, owner_of
from node.records.records import Records
from node.support.errors import NodeError

Region = tuple[int, int, int, int]
"""Left, top, right and bottom, in pixels of the image as it is stored."""

SEARCHED_FOR_EACH = 4
UNRANKED = "This model has no ranker, so its vectors alone give the order. Run `priorcheck models train similar`."


@dataclass(frozen=True, eq=False)
class Case:
    film: Film
    similarity: float
    """That of the search. The reranker's order need not follow it."""
    findings: tuple[Finding, ...]
    labels: list[str]
    """Those of its boxes, and of the film as a whole."""


@dataclass(frozen=True, eq=False)
class Similar:
    cases: list[Case]
    note: str | None = None

    @property
    def vote(self) -> dict[str, int]:
        """How many of the cases have each finding, the commonest first."""
        return dict(Counter(label for case in self.cases for label in case.labels).most_common())


def labels_of(findings: tuple[Finding, ...], probabilities: dict[str, float]) -> list[str]:
    """What was boxed, surest first, and then what the film as a whole more likely shows than not."""
    likely = sorted((name for name, chance in probabilities.items() if chance >= 0.5), key=lambda n: -probabilities[n])
    return list(dict.fromkeys([*(finding.label for finding in findings), *likely]))


def seen_on(film: Film, calibration: Calibration) -> tuple[tuple[Finding, ...], list[str]]:
    """A film's boxes and its labels."""
    findings = check_findings(film, calibration)
    return findings, labels_of(findings, film_probabilities(film, calibration))


class CaseFinder:
    """Threads may share one. It reads the store's vectors at its first search."""

    def __init__(self, films: Films, manifest: Manifest, calibration: Calibration) -> None:
        self._films, self._calibration, self._reranker = films, calibration, Reranker.load(manifest)
        self._index, self._lock = films.retrieval_index(), threading.Lock()

    def similar(
        self, film: Film, count: int = 5, region: Region | None = None, own: bool = False, thorough: bool = False
    ) -> Similar:
        """One film for each other patient, best first, and with `own` any of this patient's from other studies."""
        box = region and _upright(film, region)
        others = self._candidates(film, max(count, REGION_CANDIDATES if box else CANDIDATES), own)
        if not others:
            return Similar([])
        days = np.array([_days_apart(film.header, other.header) for other in others])
        candidates = Candidates(Features(film.analysis), [Features(other.analysis) for other in others], days, box)
        order = np.argsort(-(self._reranker or PLAIN).scores(candidates, thorough), kind="stable")
        cases = [self._case(film, others[place]) for place in order[:count]]
        return Similar(cases, None if self._reranker else UNRANKED)

    def _candidates(self, film: Film, most: int, own: bool) -> list[Film]:
        searched, owner = SEARCHED_FOR_EACH * most, owner_of(film.id, film.header.patient_key)
        while True:
            with self._lock:
                hits = self._index.nearest(film.analysis.retrieval_vector[None], searched)
            # A hit may be of a film that has gone since the vectors were read.
            stored = ((hit.owner, self._films.store.images.get(hit.image)) for hit in hits)
            films = ((whose, image) for whose, image in stored if image and image.is_film)
            held = ((whose, each.id) for whose, each in films if not film.header.same_study(self._films.header(each)))
            chosen = shortlist(held, owner, own, most)
            if len(chosen) == most or len(hits) < searched:
                return list(filter(None, map(self._films.load, chosen)))
            searched *= SEARCHED_FOR_EACH

    def _case(self, film: Film, other: Film) -> Case:
        similarity = float(other.analysis.retrieval_vector @ film.analysis.retrieval_vector)
        return Case(other, similarity, *seen_on(other, self._calibration))


def _upright(film: Film, region: Region) -> Box:
    left, top, right, bottom = region
    columns, rows, named = film.header.columns, film.header.rows, ",".join(map(str, region))
    if not (0 <= left < right <= columns and 0 <= top < bottom <= rows):
        raise NodeError(
            f"the region {named} is not a box within this image of {columns} by {rows} pixels.\n"
            "Give its left, top, right and bottom."
        )
    if box := film.analysis.upright_box(film.header.as_fractions(region)):
        return box
    raise NodeError(f"the region {named} lies in the blank border of the image.\nChoose one on the chest.")


def _days_apart(one: Header, other: Header) -> float:
    if not one.same_patient(other):
        return math.nan
    return abs((one.acquired.date() - other.acquired.date()).days) if one.acquired and other.acquired else math.inf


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
