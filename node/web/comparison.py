"""A film between those that it was weighed against."""

from dataclasses import dataclass
from itertools import islice

from models.imaging.registration import subtraction
from node.checks.report_agreement import Reading
from node.domain.alerts import AlertKind
from node.domain.result import Result, Verdict
from node.records.films import Shelf
from node.records.records import Casebook
from node.records.reports import reading_of
from node.web.panels import Panel, Shown, derived, labelled, panel, shown
from node.web.rendering import span

MOST_SIGHTINGS = 6


@dataclass(frozen=True)
class Comparison:
    film: Shown
    priors: list[Panel]
    own: Panel
    others: list[Panel]
    """Other patients' films, or pictures made from this one."""
    owner: Shown | None = None
    original: Shown | None = None
    reading: Reading | None = None
    """The report, where that is what is in dispute."""
    of_station: bool = False
    """Whether the other panels are other patients' films with the same fault."""

    @property
    def patients(self) -> list[str | None]:
        return [each.film.image.patient for each in (*self.priors, self.own, *self.others)]


def compare_for(kind: str, casebook: Casebook, film: Shown) -> Comparison:
    """What an alert of this kind is judged by."""
    shelf = casebook.shelf
    if kind == AlertKind.QUALITY and (sightings := casebook.watch.sightings(film.image.id)):
        own = panel(film, "This film", boxes=dict.fromkeys(sightings.pop(film.image.id), ""))
        others = [
            panel(other, "From the same station", boxes=dict.fromkeys(boxes, ""))
            for image, boxes in islice(sightings.items(), MOST_SIGHTINGS)
            if (other := shown(shelf, image))
        ]
        return Comparison(film, others[1:], own, others[:1], of_station=True)
    comparison = compare(shelf, film)
    if kind == AlertKind.READING and (reading := reading_of(shelf.store, film.image.id)):
        return Comparison(film, comparison.priors, comparison.own, [], reading=reading)
    return comparison


def compare(shelf: Shelf, film: Shown) -> Comparison:
    own, result = panel(film, "This film"), film.result
    if result is None or film.analysis is None:
        return Comparison(film, [], own, [])
    owner, original = (shown(shelf, each.film) if each else None for each in (result.likely_owner, result.copy_of))
    priors = [prior for each in result.compared if (prior := shown(shelf, each)) and prior.analysis]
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


def _prior(film: Shown, result: Result, prior: Shown) -> Panel:
    similarity = result.identity.priors.get(prior.header.sop_instance_uid)
    weight = "not used" if similarity is None else f"similarity {similarity:.2f}"
    remark = ", ".join(filter(None, [_apart(film, prior), weight]))
    # Only a match shows that the record's other films are of the person in this one.
    role = "Prior" if result.identity.verdict == Verdict.MATCH else "On this record"
    if result.baseline and result.baseline.film == prior.image.id:
        return panel(prior, role, remark, labelled(result.baseline.findings, result.resolved))
    return panel(prior, role, remark)


def _apart(film: Shown, other: Shown) -> str:
    mine, theirs = film.header.acquired, other.header.acquired
    if film.header.same_study(other.header):
        return "same study"
    if not (mine and theirs):
        return ""
    if mine.date() == theirs.date():
        return "same day"
    days = abs(mine.date() - theirs.date())
    return f"{span(days.total_seconds()) if days.days > 1 else '1 day'} {'earlier' if theirs < mine else 'later'}"
