"""Does the radiologist's report agree with the film?"""

from collections.abc import Iterator, Sequence

import numpy as np
from pydantic import BaseModel

from node.domain.alerts import MISFILING, Alert, AlertKind
from node.domain.result import CheckedFilm, Finding, Verdict
from node.reports.parser import Parsed, Span
from node.reports.report import Report
from node.reports.scope import ABSENT
from node.reports.statements import SIDELESS, Statement

READING = AlertKind.READING
KINDS = {"heart": "denied", "report_sex": "sex", "report_age": "age"}
"""A disagreement's `kind` in the JSON line, where that is not its code."""

# The network confuses its own classes, and marks scars and collapse too, so all but these account for a box.
CAST_NO_SHADOW = "cardiomegaly", "emphysema", "fracture", "pneumothorax"
MARKED = "opacity", "pneumonia", "effusion", "mass"
# These interpret another finding, so they lie where it does.
DIAGNOSES = "pneumonia", "malignancy"
SURE = {0.001: 0.9, 0.01: 0.7, 0.05: 0.5}
"""For each share of right reports that may alert, the probability that a finding needs."""
FEWEST_REPORTS = 300
LARGE_HEART = 0.55
AGE_SLACK = 5
"""A reason for the exam is often copied from an older request."""


class Disagreement(BaseModel, frozen=True):
    kind: str
    alert: Alert
    film: int
    finding: Finding | None = None
    sentences: tuple[str, ...] = ()
    spans: tuple[Span, ...] = ()
    doubt: float | None = None
    """How sure the node is of the film, where the budget decides whether that is enough."""

    @property
    def reason(self) -> str:
        return self.alert.sentence

    @property
    def subject(self) -> tuple[str, ...]:
        """What it is about, whatever the wording."""
        return (self.kind, self.finding.label, self.finding.side or "") if self.finding else (self.kind,)


class Agreement(BaseModel, frozen=True):
    """A study's report as it stands, compared with its films."""

    text: str
    unread: str | None = None
    disagreements: tuple[Disagreement, ...] = ()

    def pieces(self) -> list[tuple[str, bool]]:
        """The text, cut up so that the sentences in dispute can be marked."""
        spans = sorted({span for each in self.disagreements for span in each.spans})
        cuts = [0, *(edge for span in spans for edge in span), len(self.text)]
        return [(self.text[cuts[at] : cuts[at + 1]], at % 2 == 1) for at in range(len(cuts) - 1)]


def sure_enough(budget: float, dismissed: Sequence[float] = (), reports: int = 0) -> float:
    """The probability that a finding needs. It rises until the `dismissed` alerts above it fit the budget."""
    over = sorted(dismissed, reverse=True)[int(budget * max(reports, FEWEST_REPORTS)) :]
    shipped = round(float(np.interp(np.log(budget), np.log(list(SURE)), list(SURE.values()))), 3)
    return max(shipped, over[0] + 0.001) if over else shipped


def check_agreement(report: Report, parsed: Parsed, films: Sequence[CheckedFilm], sure: float) -> Agreement:
    """`sure` is the probability from which the node's own finding is set against the radiologist's word."""
    # A film that may be somebody else's says nothing about the report.
    own = [film for film in films if not film.result.repeats and not any(map(film.result.alert, MISFILING))]
    found = []
    if own and not parsed.unread:
        found += [*_of_findings(parsed, own, sure, report.addendum), *_of_sections(parsed, own[0])]
        found += [*_of_heart(parsed, own, sure), *_of_change(parsed, own, sure), *_of_priors(parsed, own)]
    if own:
        found += _of_person(report, parsed, own[0])
    distinct = {each.subject: each for each in reversed(found)}
    return Agreement(text=parsed.text, unread=parsed.unread, disagreements=tuple(reversed(distinct.values())))


def _of_findings(parsed: Parsed, films: Sequence[CheckedFilm], sure: float, partial: bool) -> Iterator[Disagreement]:
    shadows = [each for each in parsed.statements if each.status != ABSENT and each.finding not in CAST_NO_SHADOW]
    boxes = [(box, film) for film in films for box in film.result.findings]
    boxes.sort(key=lambda each: -each[0].probability)
    for box, film in boxes:
        if _accounted_for(box, shadows):
            continue
        across = [each for each in shadows if each.finding in MARKED and each.side]
        if across and box.side == boxes[0][0].side and not parsed.side_amended:
            alert = _about(box, "side", reported=across[0].finding, other_side=across[0].side)
            yield _quoting(parsed, alert, film, [each.span for each in across], box)
        elif _confidence(box, films) >= sure and not parsed.side_amended:
            about = [each for each in parsed.statements if each.finding == box.label and each.status == ABSENT]
            about = [each for each in about if each.side in (None, "both", box.side) or not box.side]
            denials = [each.span for each in about if not each.partial]
            # "No new opacity" and "no change" leave room for one that was there before.
            implied = box.change != "new" and (about or parsed.unchanged)
            if denials:
                yield _quoting(parsed, _about(box, "denied"), film, denials, box, _confidence(box, films))
            elif not (implied or partial or parsed.unchanged):
                yield _quoting(parsed, _about(box, "omitted"), film, [], box, _confidence(box, films))


def _accounted_for(box: Finding, shadows: Sequence[Statement]) -> bool:
    sided = {each.finding for each in shadows if each.side}
    anywhere = [each for each in shadows if each.finding not in sided and not (sided and each.finding in DIAGNOSES)]
    return bool(anywhere) or any(not box.side or each.side in (box.side, "both") for each in shadows)


def _confidence(box: Finding, films: Sequence[CheckedFilm]) -> float:
    """Where a study has several films, as when a poor one is repeated, the finding must be on each."""
    same = ([each.probability for each in film.result.findings if each.side == box.side] for film in films)
    return min(box.probability, *(max(each, default=0) for each in same))


def _of_sections(parsed: Parsed, film: CheckedFilm) -> Iterator[Disagreement]:
    sided = [each for each in parsed.statements if each.status != ABSENT and each.side and each.finding not in SIDELESS]
    for name in dict.fromkeys(each.finding for each in sided) if not parsed.side_amended else ():
        kin = ("opacity", "pneumonia") if name in ("opacity", "pneumonia") else (name,)
        same = [each for each in sided if each.finding in kin]
        above, below = ({each.side for each in same if each.section == part} for part in ("findings", "impression"))
        # The impression may give another name to something that the findings do have on that side.
        shadows = (each for each in sided if each.section == "findings" and each.finding in ("opacity", "density"))
        renamed = any(each.side in (*below, "both") for each in shadows)
        if len(above) == len(below) == 1 and above | below == {"left", "right"} and not renamed:
            alert = READING.alert("sections", label=name, above=above.pop(), below=below.pop())
            yield _quoting(parsed, alert, film, [each.span for each in same])


def _of_heart(parsed: Parsed, films: Sequence[CheckedFilm], sure: float) -> Iterator[Disagreement]:
    """Only where the ratio was measured, since an AP film magnifies the heart."""
    chance = min(film.result.probabilities.get("cardiomegaly", 0) for film in films)
    ratio = min(film.result.heart.ratio if film.result.heart else 0 for film in films)
    denials = [each.span for each in parsed.statements if each.finding == "cardiomegaly" and not each.partial]
    if chance >= sure and ratio >= LARGE_HEART and denials and parsed.findings["cardiomegaly"] == ABSENT:
        yield _quoting(parsed, READING.alert("heart", ratio=f"{ratio:.2f}"), films[0], denials, doubt=chance)


def _of_change(parsed: Parsed, films: Sequence[CheckedFilm], sure: float) -> Iterator[Disagreement]:
    for film in films:
        changed = [(box, box.change) for box in film.result.findings if box.change not in (None, "stable")]
        for box, change in [*changed, *((box, "no longer seen") for box in film.result.resolved)]:
            marked = (each for each in parsed.statements if each.finding in MARKED)
            there = [each for each in marked if each.side in (None, "both", box.side)]
            kin = (box.label, "pneumonia") if box.label == "opacity" else (box.label,)
            spans = [each.span for each in there if each.change == "stable" and each.finding in kin]
            spans += [parsed.unchanged] if parsed.unchanged else []
            if spans and box.probability >= sure and all(each.change in (None, "stable") for each in there):
                since = film.result.baseline and film.result.baseline.date
                alert = _about(box, "unchanged", change=change, since=since or "the prior")
                # The box of what has gone lies on the prior.
                drawn = box if box in film.result.findings else None
                yield _quoting(parsed, alert, film, spans, drawn, box.probability)


def _of_priors(parsed: Parsed, films: Sequence[CheckedFilm]) -> Iterator[Disagreement]:
    compared = (film for film in films if _has_priors(film) and film.result.identity.verdict == Verdict.MATCH)
    if parsed.no_priors and (film := next(compared, None)):
        yield _quoting(parsed, READING.alert("no_priors"), film, [parsed.no_priors])


def _of_person(report: Report, parsed: Parsed, film: CheckedFilm) -> Iterator[Disagreement]:
    """What the text says, and else what the message or the document that carried it does."""
    header = film.header
    sexes = [(parsed.sex[0], [parsed.sex[1]])] if parsed.sex else []
    for sex, spans in [*sexes, (report.sex, [])]:
        if sex and header.sex and sex != header.sex:
            yield _quoting(parsed, READING.alert("report_sex", reported=sex, sex=header.sex), film, spans)
    ages: list[tuple[float, list[Span]]] = [(parsed.age[0], [parsed.age[1]])] if parsed.age else []
    if report.age is not None:
        ages.append((report.age, []))
    if report.birth_date and header.acquired:
        ages.append(((header.acquired.date() - report.birth_date).days / 365.25, []))
    for age, spans in ages:
        # Anonymisers give everyone over 89 one age.
        if header.age is not None and abs(min(age, 90) - min(header.age, 90)) > AGE_SLACK:
            yield _quoting(parsed, READING.alert("report_age", reported=int(age), age=int(header.age)), film, spans)


def _has_priors(film: CheckedFilm) -> bool:
    """Later films may have confirmed its identity, and the radiologist could not have seen those."""
    day, others = film.header.acquired, (each for each in film.named_priors if not each.same_study(film.header))
    return any(day and prior.acquired and prior.acquired < day for prior in others)


def _about(box: Finding, code: str, **values: object) -> Alert:
    article = "an" if box.label[0] in "aeiou" else "a"
    named = f"{article} {box.label} in the {box.side + ' ' if box.side else ''}{box.zone} zone"
    return READING.alert(code, finding=named, label=box.label, side=box.side or "", **values)


def _quoting(
    parsed: Parsed,
    alert: Alert,
    film: CheckedFilm,
    spans: Sequence[Span],
    finding: Finding | None = None,
    doubt: float | None = None,
) -> Disagreement:
    distinct = tuple(dict.fromkeys(spans))
    sentences = tuple(" ".join(parsed.text[start:end].split()) for start, end in distinct)
    kind, alert = KINDS.get(alert.code, alert.code), alert.model_copy(update={"quotes": sentences[:2]})
    return Disagreement(
        kind=kind, alert=alert, film=film.id, finding=finding, sentences=sentences, spans=distinct, doubt=doubt
    )
