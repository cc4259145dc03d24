"""The stored films that are most like a given one."""

import threading
from collections import Counter
from dataclasses import dataclass

from models.calibration import Calibration
from models.manifest import Manifest
from node.checks.findings import check_findings
from node.checks.values import Finding
from node.film import Film
from node.records.shelf import Shelf
from node.records.surroundings import likenesses, owner_of

SEARCHED = 200


@dataclass(frozen=True, eq=False)
class Case:
    film: Film
    similarity: float
    findings: tuple[Finding, ...]


@dataclass(frozen=True, eq=False)
class Similar:
    cases: list[Case]
    note: str | None = None

    @property
    def vote(self) -> dict[str, int]:
        """How many of the cases have each finding, the commonest first."""
        labels = (label for case in self.cases for label in sorted({each.label for each in case.findings}))
        return dict(Counter(labels).most_common())


class Finder:
    """Threads may share one. It reads the store's vectors at its first search."""

    def __init__(self, shelf: Shelf, manifest: Manifest, calibration: Calibration) -> None:
        self._shelf, self._calibration = shelf, calibration
        self._index, self._lock = likenesses(shelf), threading.Lock()

    def similar(self, film: Film, count: int = 5, own: bool = False) -> Similar:
        with self._lock:
            hits = self._index.nearest(film.analysis.likeness[None], SEARCHED)
        seen, cases = set() if own else {owner_of(film.id, film.header.record)}, list[Case]()
        for hit in hits:
            wanted = len(cases) < count and hit.image != film.id and hit.owner not in seen
            if wanted and (other := self._shelf.film(hit.image)):
                seen.add(hit.owner)
                similarity = float(hit.vector @ film.analysis.likeness)
                cases.append(Case(other, similarity, check_findings(other, self._calibration)))
        return Similar(cases)
