"""Which of a patient's films count as a film's priors."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime

from node.domain.alerts import AlertKind
from node.domain.film import Header
from node.domain.result import Result, Verdict

MOST_PRIORS = 5


@dataclass(eq=False)
class Entry:
    """A film in a record, without its pixels. `arrival_order` is its place in the order of arrival."""

    id: int
    header: Header
    arrival_order: int
    result: Result | None = None
    appeal: tuple[int, ...] = ()
    """The films that it is checked against in place of its priors, because later ones have settled a dispute."""

    @property
    def accused(self) -> bool:
        return bool(self.result and self.result.alert(AlertKind.WRONG_PATIENT))

    @property
    def trusted(self) -> bool:
        """Whether it may be used as a prior."""
        if self.result is None:
            return True
        unproven_copy = self.result.alert(AlertKind.DUPLICATE) and self.result.identity.verdict != Verdict.MATCH
        return not (self.accused or unproven_copy or self.result.repeats)

    def precedes(self, other: "Entry") -> bool:
        """By the time of acquisition; by arrival where the headers cannot tell."""
        mine, theirs = self.header.acquired, other.header.acquired
        timed = self.header.timed and other.header.timed
        if mine and theirs and (mine != theirs if timed else mine.date() != theirs.date()):
            return mine < theirs
        return self.arrival_order < other.arrival_order


def in_order(entries: Iterable[Entry]) -> list[Entry]:
    return sorted(entries, key=lambda entry: (entry.header.acquired or datetime.max, entry.arrival_order))


def choose_priors(entry: Entry, record: Sequence[Entry]) -> list[Entry]:
    """The latest first. `record` holds the films with this patient ID, in order."""
    if witnesses := [other for other in record if other.id in entry.appeal]:
        return latest_of_each_study(witnesses)
    others = [other for other in record if other is not entry and other.trusted]
    earlier = [other for other in others if not other.header.same_study(entry.header) and other.precedes(entry)]
    own = [other for other in earlier if not other.header.conflict(entry.header)]
    # A film of the same study shares any mistake in identifying the patient, so it counts only where no prior does.
    same_study = (other for other in others if other.header.same_study(entry.header))
    siblings = [other for other in same_study if other.arrival_order < entry.arrival_order]
    # Disputed films come last, so that the verdict can say why they were not used.
    return latest_of_each_study(own) or siblings[:MOST_PRIORS] or latest_of_each_study(earlier)[:1]


def latest_of_each_study(entries: Sequence[Entry]) -> list[Entry]:
    return list(reversed({entry.header.study_instance_uid: entry for entry in entries}.values()))[:MOST_PRIORS]


def count_studies(entries: Iterable[Entry]) -> int:
    return len({entry.header.study_instance_uid for entry in entries})
