"""The list of alerts, an alert's page, and its review."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

from fastapi import APIRouter, Form, HTTPException, Query, Response

from node.domain.alerts import AlertKind
from node.support.errors import NodeError
from node.web.comparison import compare_for
from node.web.panels import shown
from node.web.request_context import LARGEST_NUMBER, Acting, Number, Reviewer, Visit
from storage.alerts import AlertState, StoredAlert

router = APIRouter()
PAGE, MOST_FILMS, LONGEST_NOTE = 50, 8, 2000
ENDED = AlertState.WITHDRAWN, AlertState.CORRECTED


@dataclass(frozen=True)
class Mistake:
    """The parts of one alert that still count, the gravest first."""

    parts: Sequence[StoredAlert]

    @property
    def first(self) -> StoredAlert:
        return self.parts[0]

    @property
    def images(self) -> list[int]:
        return list(dict.fromkeys(part.image for part in self.parts))

    @property
    def kinds(self) -> list[str]:
        return list(dict.fromkeys(part.kind for part in self.parts))

    @property
    def reason(self) -> str:
        return " ".join(dict.fromkeys(part.reason for part in self.parts))

    @property
    def reviewable(self) -> bool:
        return self.first.state not in ENDED

    @property
    def version(self) -> str:
        """Changes when the alert is reviewed, reworded, moved or joined by another film."""
        seen = [(part.id, part.state, part.closed_at, part.reason) for part in self.parts]
        return hashlib.sha256(repr(seen).encode()).hexdigest()[:16]


def mistake_of(visit: Visit, number: int) -> Mistake | None:
    parts = visit.store.alerts.numbered(number)
    # Where an alert has moved, or half of a swap has been corrected, it is about the films that remain.
    standing = [part for part in parts if part.state not in ENDED]
    parts = standing or [part for part in parts if part.state != AlertState.WITHDRAWN] or parts
    parts.sort(key=lambda part: (part.state != AlertState.OPEN, list(AlertKind).index(AlertKind(part.kind))))
    return Mistake(parts) if parts else None


@router.get("/")
def list_alerts(
    visit: Reviewer,
    state: AlertState = AlertState.OPEN,
    kind: AlertKind | None = None,
    before: Annotated[int | None, Query(ge=1, le=LARGEST_NUMBER)] = None,
) -> Response:
    numbers = visit.browsing.alerts(state, kind and kind.value, before, PAGE + 1)
    rows = [
        (mistake, [visit.shelf.header(image) for image in map(visit.store.images.get, mistake.images[:2]) if image])
        for number in numbers[:PAGE]
        if (mistake := mistake_of(visit, number)) and mistake.first.state == state
    ]
    visit.note("listed alerts")
    return visit.page(
        "alerts.html",
        rows=rows,
        state=state,
        states=list(AlertState),
        kind=kind,
        counts={each: visit.browsing.count_open(each.value) for each in AlertKind},
        before=before,
        older=numbers[PAGE - 1] if len(numbers) > PAGE else None,
    )


@router.get("/alerts/{number}")
def alert_page(visit: Reviewer, number: Number, kind: AlertKind | None = None) -> Response:
    """`kind` is the list's filter, which next and previous keep to."""
    return _page(visit, number, kind)


@router.post("/alerts/{number}")
def review(
    visit: Acting,
    number: Number,
    verdict: Annotated[Literal["confirmed", "dismissed"], Form()],
    version: Annotated[str, Form()],
    # Browsers count a line break as one character, and send two.
    note: Annotated[str, Form(max_length=2 * LONGEST_NOTE)] = "",
    kind: AlertKind | None = None,
) -> Response:
    note = note.replace("\r\n", "\n").strip()
    with visit.store.records_lock, visit.store.transaction():
        mistake = _existing(visit, number)
        if unchanged := mistake.version == version and mistake.reviewable:
            images = [image for image in map(visit.store.images.get, mistake.images) if image]
            try:
                visit.casebook.review(number, AlertState(verdict), visit.reviewer, note or None)
            except NodeError as error:
                raise HTTPException(409, str(error)) from None
            visit.note(f"{verdict} alert", number, (image.patient for image in images))
    # A form that is sent twice, by a double click, has done what it was meant to.
    repeated = (mistake.first.state, mistake.first.reviewer, mistake.first.note or "") == (
        verdict,
        visit.reviewer,
        note,
    )
    if not (unchanged or repeated):
        problem = (
            "This alert changed while you had it open, so your decision was not recorded. Here it is as it stands."
        )
        return _page(visit, number, kind, 409, problem, note)
    older, newer = _neighbours(visit, number, kind)
    path = f"/alerts/{older or newer}" if older or newer else "/"
    return visit.go_to(path + (f"?kind={kind}" if kind and path != "/" else ""), f"Alert {number} is {verdict}.")


def _page(
    visit: Visit, number: int, kind: AlertKind | None, status: int = 200, problem: str = "", note: str = ""
) -> Response:
    mistake = _existing(visit, number)
    films = [film for image in mistake.images[:MOST_FILMS] if (film := shown(visit.shelf, image))]
    comparisons = [compare_for(mistake.first.kind, visit.casebook, film) for film in films]
    visit.note("viewed alert", number, (patient for each in comparisons for patient in each.patients))
    older, newer = _neighbours(visit, number, kind)
    return visit.page(
        "alert.html",
        status,
        mistake=mistake,
        comparisons=comparisons,
        swap=len({film.header.patient_id for film in films}) > 1,
        older=older,
        newer=newer,
        kind=kind,
        problem=problem,
        note=note,
        longest_note=LONGEST_NOTE,
    )


def _existing(visit: Visit, number: int) -> Mistake:
    if not (mistake := mistake_of(visit, number)):
        raise HTTPException(404, f"There is no alert {number}. If there was, its film is no longer kept.")
    return mistake


def _neighbours(visit: Visit, number: int, kind: AlertKind | None) -> tuple[int | None, int | None]:
    """The open alerts below and above this one in the list."""
    older = visit.browsing.alerts(AlertState.OPEN, kind and kind.value, number, 1)
    return next(iter(older), None), visit.browsing.open_after(number, kind and kind.value)
