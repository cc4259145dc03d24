"""A film between those that it was compared with."""

from dataclasses import dataclass
from itertools import islice

from models.imaging.registration import subtraction
from node.checks.report_agreement import Agreement
from node.domain.alerts import AlertKind
from node.domain.result import Result, Verdict
from node.records.films import Films
from node.records.records import Records
from node.records.reports import agreement_of
from node.web.panels import DisplayedFilm, Panel, derived, labelled, panel, shown
from node.web.rendering import span

MOST_SHOWN = 6


@dataclass(frozen=True)
class Comparison:
    film: DisplayedFilm
    priors: list[Panel]
    own: Panel
    others: list[Panel]
    """Other patients' films, or pictures made from this one."""
    owner: DisplayedFilm | None = None
    original: DisplayedFilm | None = None
    agreement: Agreement | None = None
    """The report, where that is what is in dispute."""
    of_station: bool = False
    """Whether the other panels are other patients' films with the same fault."""

    @property
    def patients(self) -> list[str | None]:
        return [each.film.image.patient for each in (*self.priors, self.own, *self.others)]


def compare_for(kind: AlertKind, records: Records, film: DisplayedFilm) -> Comparison:
    """What an alert of this kind is judged by."""
    films = records.films
    if kind == AlertKind.QUALITY and (films_showing := records.detectors.films_showing(film.image.id)):
        own = panel(film, "This film", boxes=dict.fromkeys(films_showing.pop(film.image.id), ""))
        kept = ((shown(films, image), boxes) for image, boxes in islice(films_showing.items(), MOST_SHOWN))
        others = [panel(other, "From the same station", "", dict.fromkeys(boxes, "")) for other, boxes in kept if other]
        return Comparison(film, others[1:], own, others[:1], of_station=True)
    comparison = compare(films, film)
    if kind.row.about == "report" and (agreement := agreement_of(films.store, film.image.id)):
        return Comparison(film, comparison.priors, comparison.own, [], agreement=agreement)
    return comparison


def compare(films: Films, film: DisplayedFilm) -> Comparison:
    own, result = panel(film, "This film"), film.result
    if result is None or film.analysis is None:
        return Comparison(film, [], own, [])
    owner, original = (shown(films, each.film) if each else None for each in (result.likely_owner, result.copy_of))
    priors = [prior for each in result.compared if (prior := shown(films, each)) and prior.analysis]
    baseline = next((prior for prior in priors if result.baseline and prior.image.id == result.baseline.film), None)
    priors.sort(key=lambda prior: prior is not baseline)
    others = []
    if original:
        others.append(panel(original, "The same exposure", _apart(film, original)))
    if owner and result.likely_owner and not (original and original.image.id == owner.image.id):
        others.append(panel(owner, "Likely true patient", f"similarity {result.likely_owner.similarity:.2f}"))
    if film.analysis.pose.mirrored:
        others.append(derived(film, film.analysis.pixels, "Flipped back", "for comparison only"))
    elif baseline and baseline.analysis and (change := subtraction(film.analysis, baseline.analysis)) is not None:
        others.append(derived(film, change, "Subtraction", "of prior 1: bright is denser, or has moved"))
    return Comparison(film, [_prior(film, result, prior) for prior in priors], own, others, owner, original)


def _prior(film: DisplayedFilm, result: Result, prior: DisplayedFilm) -> Panel:
    similarity = result.identity.priors.get(prior.header.sop_instance_uid)
    weight = "not used" if similarity is None else f"similarity {similarity:.2f}"
    remark = ", ".join(filter(None, [_apart(film, prior), weight]))
    # Only a match shows that the record's other films are of the person in this one.
    role = "Prior" if result.identity.verdict == Verdict.MATCH else "On this record"
    if result.baseline and result.baseline.film == prior.image.id:
        return panel(prior, role, remark, labelled(result.baseline.findings, result.resolved))
    return panel(prior, role, remark)


def _apart(film: DisplayedFilm, other: DisplayedFilm) -> str:
    mine, theirs = film.header.acquired, other.header.acquired
    if film.header.same_study(other.header):
        return "same study"
    if not (mine and theirs):
        return ""
    if mine.date() == theirs.date():
        return "same day"
    days = abs(mine.date() - theirs.date())
    return f"{span(days.total_seconds()) if days.days > 1 else '1 day'} {'earlier' if theirs < mine else 'later'}"
