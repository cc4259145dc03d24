"""The queue and the alert rate."""

from collections import Counter
from typing import Annotated

from fastapi import APIRouter, Query, Response

from node.dicom.files.selection import SERIES_PREFIX
from node.domain.alerts import AlertKind
from node.records.status import OUTAGE, PAUSED
from node.web.charts import rate_chart
from node.web.request_context import LARGEST_NUMBER, RequestContext, Reviewer
from storage.alerts import PRECEDENCE, AlertPart, AlertState
from storage.studies import BUSY, State, Study

router = APIRouter()
PAGE, MOST_STATIONS = 50, 15


@router.get("/queue")
def queue(
    context: Reviewer, state: State | None = None, before: Annotated[int | None, Query(ge=1, le=LARGEST_NUMBER)] = None
) -> Response:
    store, browsing = context.store, context.browsing
    listed = browsing.studies(state, before, PAGE + 1)
    studies = list(listed.values())[:PAGE]
    context.add_to_trail("listed studies")
    return context.page(
        "queue.html",
        rows=[
            (study, browsing.image_of(study.uid), _outcome(context, study), _alerts(context, study))
            for study in studies
        ],
        state=state,
        before=before,
        older=list(listed)[PAGE - 1] if len(listed) > PAGE else None,
        counts={each: browsing.count_studies(each) for each in State},
        busy=BUSY,
        busy_since=store.studies.busy_since(),
        backlog=store.outbox.backlog(),
        outages=store.node_state.under(OUTAGE),
        paused=sorted(store.node_state.under(PAUSED)),
        silent=context.config.silent,
    )


@router.get("/rate")
def rate(context: Reviewer) -> Response:
    checked, parts = context.browsing.checked_by_day(), context.browsing.recent_alerts()
    films = {part["image"]: part for part in parts}
    by_precedence = sorted(parts, key=lambda part: PRECEDENCE.index(part["state"]), reverse=True)
    states = {(part["number"], part["kind"]): part["state"] for part in by_precedence}
    outcomes = Counter((kind, state) for (_, kind), state in states.items())
    return context.page(
        "rate.html",
        checked=sum(checked.values()),
        alerted=len(films),
        chart=rate_chart(Counter(part["day"] for part in films.values()), checked),
        kinds=Counter(AlertKind(kind) for _, kind in {(part["image"], part["kind"]) for part in parts}),
        states=[state for state in AlertState if state != AlertState.WITHDRAWN],
        outcomes=outcomes,
        stations=Counter(part["station"] for part in films.values()).most_common(MOST_STATIONS),
        budget=context.config.false_alerts_per_thousand,
    )


def _outcome(context: RequestContext, study: Study) -> str:
    results = (result for result in context.store.results.of_study(study.uid) if result.current)
    said = dict.fromkeys(result.description.removeprefix(SERIES_PREFIX) for result in results)
    return "; ".join(filter(None, [*said, study.reason or study.priors_error]))


def _alerts(context: RequestContext, study: Study) -> list[AlertPart]:
    films = context.store.images.films_of_study(study.uid)
    parts = (part for film in films for part in context.store.alerts.of_image(film.id))
    return list({(part.number, part.kind): part for part in parts}.values())
