"""The list of alerts, an alert's page, and its review."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Form, HTTPException, Query, Response

from node.domain.alerts import AlertKind
from node.records.alert_groups import AlertGroup, group_of
from node.web.comparison import compare_for
from node.web.panels import shown
from node.web.request_context import LARGEST_NUMBER, Acting, Number, RequestContext, Reviewer
from storage.alerts import AlertState

router = APIRouter()
PAGE, MOST_FILMS, LONGEST_NOTE = 50, 8, 2000


@router.get("/")
def list_alerts(
    context: Reviewer,
    state: AlertState = AlertState.OPEN,
    kind: AlertKind | None = None,
    before: Annotated[int | None, Query(ge=1, le=LARGEST_NUMBER)] = None,
) -> Response:
    numbers = context.browsing.alerts(state, kind and kind.value, before, PAGE + 1)
    groups = (group for number in numbers[:PAGE] if (group := group_of(context.store, number)))
    listed = (group for group in groups if group.first.state == state)
    rows = [(group, list(filter(None, map(context.films.header_of, group.images[:2])))) for group in listed]
    context.add_to_trail("listed alerts")
    counts = {each: context.browsing.count_open(each.value) for each in AlertKind}
    paging: dict[str, Any] = {"before": before, "older": numbers[PAGE - 1] if len(numbers) > PAGE else None}
    return context.page("alerts.html", rows=rows, state=state, states=AlertState, kind=kind, counts=counts, **paging)


@router.get("/alerts/{number}")
def alert_page(context: Reviewer, number: Number, kind: AlertKind | None = None) -> Response:
    """`kind` is the list's filter, which next and previous keep to."""
    return _page(context, number, kind)


@router.post("/alerts/{number}")
def review(
    context: Acting,
    number: Number,
    verdict: Annotated[Literal["confirmed", "dismissed"], Form()],
    version: Annotated[str, Form()],
    # Browsers count a line break as one character, and send two.
    note: Annotated[str, Form(max_length=2 * LONGEST_NOTE)] = "",
    kind: AlertKind | None = None,
) -> Response:
    note = note.replace("\r\n", "\n").strip()
    with context.store.records_lock:
        group = _existing(context, number)
        if unchanged := group.version == version and group.reviewable:
            context.records.review(number, AlertState(verdict), context.reviewer, note or None)
    # A form that is sent twice, by a double click, has done what it was meant to.
    repeated = (group.first.state, group.first.reviewer, group.first.note or "") == (verdict, context.reviewer, note)
    if not (unchanged or repeated):
        problem = (
            "This alert changed while you had it open, so your decision was not recorded. Here it is as it stands."
        )
        return _page(context, number, kind, 409, problem, note)
    older, newer = _neighbours(context, number, kind)
    path = f"/alerts/{older or newer}" if older or newer else "/"
    return context.go_to(path + (f"?kind={kind}" if kind and path != "/" else ""), f"Alert {number} is {verdict}.")


def _page(
    context: RequestContext, number: int, kind: AlertKind | None, status: int = 200, problem: str = "", note: str = ""
) -> Response:
    group = _existing(context, number)
    films = [film for image in group.images[:MOST_FILMS] if (film := shown(context.films, image))]
    comparisons = [compare_for(group.kinds[0], context.records, film) for film in films]
    context.add_to_trail("viewed alert", number, (patient for each in comparisons for patient in each.patients))
    older, newer = _neighbours(context, number, kind)
    swap = len({film.header.patient_id for film in films}) > 1
    links = {"older": older, "newer": newer, "kind": kind}
    form = {"problem": problem, "note": note, "longest_note": LONGEST_NOTE}
    return context.page("alert.html", status, group=group, comparisons=comparisons, swap=swap, **links, **form)


def _existing(context: RequestContext, number: int) -> AlertGroup:
    if not (group := group_of(context.store, number)):
        raise HTTPException(404, f"There is no alert {number}. If there was, its film is no longer kept.")
    return group


def _neighbours(context: RequestContext, number: int, kind: AlertKind | None) -> tuple[int | None, int | None]:
    """The open alerts below and above this one in the list."""
    older = context.browsing.alerts(AlertState.OPEN, kind and kind.value, number, 1)
    return next(iter(older), None), context.browsing.open_after(number, kind and kind.value)
