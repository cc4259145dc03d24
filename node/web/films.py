"""A film's page, its patient's timeline, its similar cases, and finding one.

A patient is reached through one of their films, by the store's own number for it, so that no address names anybody.
"""

from collections.abc import Sequence
from typing import Annotated

from fastapi import APIRouter, Form, HTTPException, Query, Response

from node.checks.record import Entry, in_order
from node.web.charts import ratio_chart
from node.web.comparison import compare
from node.web.panels import DisplayedFilm, labelled, panel, shown
from node.web.request_context import Acting, Number, RequestContext, Reviewer

router = APIRouter()
PAGE, SIMILAR, MOST_FOUND = 12, 6, 50


@router.get("/films/{number}")
def film_page(context: Reviewer, number: Number) -> Response:
    film = _existing(context, number)
    comparison = compare(context.films, film)
    context.add_to_trail("viewed film", number, comparison.patients)
    alerts, study = context.store.alerts.of_image(number), context.store.studies.get(film.image.study)
    return context.page("film.html", film=film, comparison=comparison, alerts=alerts, study=study)


@router.get("/films/{number}/timeline")
def timeline(context: Reviewer, number: Number, page: Annotated[int, Query(ge=1)] = 1) -> Response:
    film = _existing(context, number)
    record = _record(context, film)
    entries = record[::-1][(page - 1) * PAGE : page * PAGE]
    ratios = _ratios(record)
    cards = [
        (panel(each, "", small=True), context.store.alerts.of_image(entry.id), ratios.get(entry.id))
        for entry in entries
        if (each := shown(context.films, entry.id))
    ]
    context.add_to_trail("viewed timeline", patients=[film.image.patient])
    chart = ratio_chart([(entry.header, ratios[entry.id]) for entry in record if entry.id in ratios])
    more = len(record) > page * PAGE
    return context.page("timeline.html", film=film, cards=cards, total=len(record), page=page, more=more, chart=chart)


@router.get("/films/{number}/similar")
def similar(context: Reviewer, number: Number) -> Response:
    film = _existing(context, number)
    query = context.records.reanalyse(number)
    found = context.web_state.finder(context.records).similar(query, SIMILAR) if query else None
    cases = []
    for case in found.cases if found else ():
        if each := shown(context.films, case.film.id):
            title = ", ".join(case.labels).capitalize() or "Unmarked"
            cases.append(panel(each, title, f"similarity {case.similarity:.2f}", labelled(case.findings)))
    patients = [film.image.patient, *(each.film.image.patient for each in cases)]
    context.add_to_trail("viewed cases like film", number, patients)
    return context.page("similar.html", film=film, own=panel(film, "This film"), found=found, cases=cases)


@router.post("/find")
def find(context: Acting, words: Annotated[str, Form(max_length=256)] = "") -> Response:
    """A form is posted so that what is sought stays out of the browser's history and a proxy's log."""
    words = words.strip()
    spellings = (context.browsing.named(each, MOST_FOUND + 1) for each in (words, words.upper()) if each)
    images = [image for image in map(context.store.images.get, next(filter(None, spellings), [])) if image]
    films = [image for image in images if image.is_film]
    headers = [context.films.header(image) for image in films]
    if len(films) == 1 and len({image.study for image in images}) == 1:
        return context.go_to(f"/films/{films[0].id}")
    # Two issuers may mean two people by one ID.
    issuers = {header.issuer for header in headers} - {""}
    if films and len(issuers) < 2 and all(header.patient_id in (words, words.upper()) for header in headers):
        return context.go_to(f"/films/{films[0].id}/timeline")
    context.add_to_trail("searched", patients=(image.patient for image in images[:MOST_FOUND]))
    rows = [(image, context.films.header(image)) for image in images[:MOST_FOUND]]
    return context.page("found.html", words=words, rows=rows, more=len(images) > MOST_FOUND)


def _existing(context: RequestContext, number: int) -> DisplayedFilm:
    if not (film := shown(context.films, number)):
        raise HTTPException(404, "There is no such film, or it is no longer kept.")
    return film


def _record(context: RequestContext, film: DisplayedFilm) -> list[Entry]:
    """Whichever networks analysed them. Without a patient ID, a film's record is its study."""
    images, own = context.store.images, film.header
    held = images.of_patient(film.image.patient) if film.image.patient else images.films_of_study(film.image.study)
    entries = (context.films.entry(image) for image in held if image.is_film)
    return in_order(each for each in entries if own.same_patient(each.header) or own.same_study(each.header))


def _ratios(record: Sequence[Entry]) -> dict[int, float]:
    """The cardiothoracic ratios of the films that stand for the patient. A fetched one's is in later films' results."""
    known: dict[str, float] = {}
    for entry in record:
        if entry.trusted and entry.result and (heart := entry.result.heart):
            known |= {each.sop_instance_uid: each.ratio for each in heart.earlier}
            known[entry.header.sop_instance_uid] = heart.ratio
    trusted = (entry for entry in record if entry.trusted)
    return {each.id: known[each.header.sop_instance_uid] for each in trusted if each.header.sop_instance_uid in known}
