"""What a report's text asserts."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from node.reports.scope import ABSENT, PRESENT, UNCERTAIN, is_filler, is_thing
from node.reports.sentences import BODY, Mark, Sentence, sentences_of
from node.reports.statements import Statement, statements_of
from node.reports.vocabulary import Vocabulary
from node.support.errors import Unreadable

LONGEST_TEXT = 1_000_000
EMPTY = "it has no findings and no impression"
LEAST_KNOWN = 0.34
AGE = re.compile(
    r"\b(?:(?:aged?:? ?)(?P<labelled>\d{1,3})\b(?! ?(?:days?|weeks?|months?))"
    r"|(?P<years>\d{1,3})[ -]{0,3}(?:(?:years?|yrs?)[ -]{0,3}old|y/?o|y\.o\.?)(?![a-z]{2}))"
    r"[ ,]{0,2}(?P<next>(?:[a-z]{1,20}\b[ -]?){0,3})",
    re.IGNORECASE,
)
SEX = re.compile(r"\b(?:sex|gender) ?: ?([a-z]+)|\b(?:years?|yrs?)[ -]{1,2}old ([a-z]+)", re.IGNORECASE)
SINCE = ".", ";", "since", "from", "compared", "compared with", "when", "the"
BRIEF = re.compile(r"(\d{2}) ?([MF])\b")

Span = tuple[int, int]


@dataclass(frozen=True)
class Parsed:
    text: str
    unread: str | None = None
    """Why nothing may be concluded from it, if that is so."""
    statements: tuple[Statement, ...] = ()
    """Those that stand: what an addendum says of a finding replaces what was said before."""
    reason: str = ""
    """Why the film was asked for."""
    sections: frozenset[str] = frozenset()
    unchanged: Span | None = None
    """The sentence which says that nothing has changed."""
    no_priors: Span | None = None
    sex: tuple[str, Span] | None = None
    age: tuple[int, Span] | None = None
    side_amended: bool = False
    """Whether an addendum corrects a side without saying whose."""

    @property
    def findings(self) -> dict[str, str]:
        """One status for each finding that is mentioned. An effusion on the left is an effusion, whatever the right."""
        statuses: dict[str, set[str]] = {}
        for statement in self.statements:
            statuses.setdefault(statement.finding, set()).add(statement.status)
        return {name: min(found, key=(PRESENT, UNCERTAIN, ABSENT).index) for name, found in statuses.items()}


def check_length(text: str) -> None:
    if len(text) > LONGEST_TEXT:
        raise Unreadable(f"the report has {len(text):,} characters, and may have {LONGEST_TEXT:,}")


def parse(text: str, vocabulary: Vocabulary) -> Parsed:
    check_length(text)
    sentences = sentences_of(text, vocabulary)
    body = [each for each in sentences if each.section in BODY]
    reason = " ".join(text[slice(*each.span)] for each in sentences if each.section == "reason")
    if unread := _why_unread(body, vocabulary):
        return Parsed(text, unread, reason=reason)
    marked = [(each, each.marks(vocabulary)) for each in sentences]
    statements = [found for each, marks in marked if each.section in BODY for found in statements_of(text, each, marks)]
    amended = {each.finding: each.part for each in statements if each.section == "addendum"}
    addenda = [marks for each, marks in marked if each.section == "addendum"]
    compared = any(mark.text.startswith("compar") for marks in addenda for mark in marks)
    sex, age = _person(text, [each for each in sentences if each.section == "reason"] + sentences[:3], vocabulary)
    return Parsed(
        text,
        statements=tuple(each for each in statements if amended.get(each.finding, each.part) == each.part),
        reason=reason,
        sections=frozenset(each.section for each in sentences),
        unchanged=None
        if amended
        else next((each.span for each, marks in marked if _says_unchanged(each, marks)), None),
        no_priors=None if compared else _no_priors(marked),
        sex=sex,
        age=age,
        side_amended=any(any(mark.term.side for mark in marks) and not any(map(is_thing, marks)) for marks in addenda),
    )


def _why_unread(body: Sequence[Sentence], vocabulary: Vocabulary) -> str | None:
    # Lone letters say nothing of the language, and nor does the XXXX that stands for a removed word.
    words = [word.text for each in body for word in each.words if word.text.isalpha() and len(set(word.text)) > 1]
    if not words:
        return EMPTY
    known, foreign = sum(word in vocabulary.known for word in words), sum(word in vocabulary.foreign for word in words)
    if known < LEAST_KNOWN * len(words) or known < 5 * foreign:
        return "it is not in a language that the vocabulary knows"
    return None


def _says_unchanged(sentence: Sentence, marks: Sequence[Mark]) -> bool:
    """Of the film as a whole, and with no "otherwise"."""
    stable = next((at for at, mark in enumerate(marks) if mark.term.change == "stable"), None)
    if sentence.section not in BODY or stable is None or any("limits" in mark.term.cues for mark in marks):
        return False
    subjects = [
        mark for mark in marks if is_thing(mark) or "parts" in mark.term.cues or mark.term.part == "cardiomegaly"
    ]
    before = all(is_filler(mark) or "whole" in mark.term.cues for mark in marks[:stable])
    after = all(
        mark.term.cues & {"whole", "verbs", "joins", "stops"} or mark.text in SINCE for mark in marks[stable + 1 :][:1]
    )
    return before and after and not subjects and not any(mark.term.side for mark in marks)


def _no_priors(marked: Sequence[tuple[Sentence, Sequence[Mark]]]) -> Span | None:
    """A comparison section that names a study has the last word."""
    section = [(each, marks) for each, marks in marked if each.section == "comparison"]
    for each, marks in section[:1] or marked:
        words = [mark for mark in marks if mark.text[0].isalnum()]
        said = next((at for at, mark in enumerate(words) if "no_priors" in mark.term.cues), None)
        # "No prior CT" and "no prior lateral view" leave room for a film.
        if said is not None and not any(
            mark.text in ("ct", "lateral", "recent", "of") for mark in words[said + 1 :][:1]
        ):
            return each.span
        if section and len(words) == 1 and "nothing" in words[0].term.cues:
            return each.span
    return None


def _person(
    text: str, sentences: Sequence[Sentence], vocabulary: Vocabulary
) -> tuple[tuple[str, Span] | None, tuple[int, Span] | None]:
    """The sex and age with which the patient is introduced. "A 3-year-old fracture" introduces nobody."""
    sex = age = None
    for each in sentences:
        words = " ".join(text[slice(*each.span)].split())
        found, brief = AGE.search(words), BRIEF.match(words) if each.section == "reason" else None
        after = found["next"].lower().replace("-", " ").split() if found else []
        labelled = [(named[1] or named[2]).lower() for named in SEX.finditer(words)]
        said = [vocabulary.sexes[word] for word in (*after, *labelled) if word in vocabulary.sexes]
        # "A smoker since age 15" gives no age either.
        opening = found is not None and found.start() == 0
        if found and (
            opening or ":" in found[0] or (found["years"] and (said or after[:1] in (["patient"], ["with"])))
        ):
            age = age or (int(found["labelled"] or found["years"]), each.span)
        elif brief:
            age, said = age or (int(brief[1]), each.span), [brief[2]]
        sex = sex or ((said[0], each.span) if said else None)
    return sex, age
