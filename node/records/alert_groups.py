"""An alert as people see it: the parts that share a number, as one. The commands and the pages both use this."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

from node.domain.alerts import AlertKind, reasons
from node.records.alerts import causes_of
from storage.alerts import PRECEDENCE, STANDING, AlertPart, AlertState
from storage.store import Store


def reason_of(*parts: AlertPart) -> str:
    return " ".join(dict.fromkeys(words for part in parts for words in reasons(causes_of(part)).values()))


@dataclass(frozen=True)
class AlertGroup:
    parts: Sequence[AlertPart]
    """Those that still count, the gravest first."""

    @property
    def first(self) -> AlertPart:
        """Its number, state and review are the alert's."""
        return self.parts[0]

    @property
    def images(self) -> list[int]:
        return list(dict.fromkeys(part.image for part in self.parts))

    @property
    def kinds(self) -> list[AlertKind]:
        return list(dict.fromkeys(AlertKind(part.kind) for part in self.parts))

    @property
    def reason(self) -> str:
        return reason_of(*self.parts)

    @property
    def reviewable(self) -> bool:
        return self.first.state in STANDING

    @property
    def version(self) -> str:
        """Changes when the alert is reviewed, reworded, moved or joined by another film."""
        seen = [(part.id, part.state, part.closed_at, reason_of(part)) for part in self.parts]
        return hashlib.sha256(repr(seen).encode()).hexdigest()[:16]


def group_of(store: Store, number: int) -> AlertGroup | None:
    """Where an alert has moved, or half of a swap has been corrected, it is about the films that remain."""
    parts = store.alerts.numbered(number)
    parts.sort(key=lambda part: (PRECEDENCE.index(AlertState(part.state)), AlertKind(part.kind).gravity))
    remaining = [part for part in parts if part.state in STANDING or part.state == parts[0].state]
    return AlertGroup(remaining) if remaining else None
