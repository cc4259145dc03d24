"""What to look for: a site's reports into examples, for the predictor of likely findings."""

from collections.abc import Iterable, Iterator
from datetime import date

from models.indications.fit import Example
from models.indications.predictor import Request
from node.reports.parser import parse
from node.reports.report import Report, standing
from node.reports.scope import ABSENT, scopes_of
from node.reports.sentences import sentences_of
from node.reports.vocabulary import Vocabulary


def request_of(reason: str, age: float | None, sex: str | None, vocabulary: Vocabulary) -> Request:
    """A denied symptom is a word of its own. Age and sex are taken from the reason where they are not given."""
    text, words = f"Indication: {reason}\nFindings: clear", []
    for sentence in sentences_of(text, vocabulary)[:-1]:
        marks = sentence.marks(vocabulary)
        for mark, scope in zip(marks, scopes_of(marks), strict=True):
            if mark.text[0].isalpha() and not mark.term.cues & {"denies_next", "denies_last"}:
                word = mark.term.findings[0] if mark.term.findings else mark.text
                words.append(f"no {word}" if scope and scope.status == ABSENT else word)
    said = parse(text, vocabulary)
    age = said.age[0] if age is None and said.age else age
    return Request(tuple(words), age, sex or (said.sex[0] if said.sex else None))


def examples_of(reports: Iterable[Report], vocabulary: Vocabulary) -> Iterator[Example]:
    """One for each study whose report can be read, with the findings that it asserts or suspects."""
    studies: dict[object, list[Report]] = {}
    for number, report in enumerate(reports):
        name = next(iter(report.accessions), report.study)
        studies.setdefault((min(report.patients, default=""), name) if name else number, []).append(report)
    for key, versions in studies.items():
        whole = standing(versions, vocabulary)
        if whole and not whole.addendum and not (parsed := parse(whole.text, vocabulary)).unread:
            day = whole.signed.date() if whole.signed else date.today()
            age = (day - whole.birth_date).days / 365.25 if whole.age is None and whole.birth_date else whole.age
            request = request_of(parsed.reason or versions[0].reason, age, whole.sex, vocabulary)
            found = frozenset(name for name, status in parsed.findings.items() if status != ABSENT)
            yield Example(min(whole.patients, default=str(key)), request, found)
