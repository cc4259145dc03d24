"""A report's text into sections, sentences and known phrases."""

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from node.reports.vocabulary import WORD, Term, Vocabulary

BODY = "findings", "impression", "addendum"
PLAIN = Term()
LONGEST_HEADING = 5
# Work within a sentence may be quadratic, so this keeps the whole linear.
LONGEST_SENTENCE = 200
WRAPPED_LINE = 50
DASH = re.compile(r" +([-\u2013\u2014]+) +")
BULLET = re.compile(r"[\r\n][ \t]*([-*•]|\d+[.)]\s)")


class Word(NamedTuple):
    text: str
    start: int
    end: int
    breaks: int
    """How many line breaks come before it."""


class Mark(NamedTuple):
    """A known phrase, or one other word."""

    text: str
    start: int
    end: int
    term: Term


@dataclass(frozen=True)
class Sentence:
    section: str
    part: int
    """Which heading it stands under, counting from the top."""
    words: Sequence[Word]

    @property
    def span(self) -> tuple[int, int]:
        return self.words[0].start, self.words[-1].end

    def marks(self, vocabulary: Vocabulary) -> list[Mark]:
        """The longest phrase wins."""
        marks, at, texts = [], 0, tuple(word.text for word in self.words)
        while at < len(texts):
            length, term, end = 1, PLAIN, at + 1
            while end <= len(texts) and (phrase := texts[at:end]) in vocabulary.beginnings:
                if phrase in vocabulary.terms:
                    length, term = end - at, vocabulary.terms[phrase]
                end += 1
            text = " ".join(texts[at : at + length])
            marks.append(Mark(text, self.words[at].start, self.words[at + length - 1].end, term))
            at += length
        return marks


def sentences_of(text: str, vocabulary: Vocabulary) -> list[Sentence]:
    """Text under no heading counts as findings."""
    sections = list(_sections(text, list(_words(text)), vocabulary))
    found, begun = [], False
    amending = None
    for part, (name, words) in enumerate(sections):
        # An addendum below the report, or with no words of its own, takes in the headings that follow it.
        if name == "addendum":
            amending = part if begun or not words else None
        elif name == "original":
            amending = None
        elif amending is not None and name in BODY:
            found += [Sentence("addendum", amending, piece) for piece in _split(text, words, vocabulary)]
            continue
        pieces = list(_split(text, words, vocabulary))
        own = len(pieces)
        # Many reports give the findings no heading, and let them follow the last line of the preamble.
        follows = sections[part + 1][0] if part + 1 < len(sections) else "closing"
        preamble = name in ("reason", "comparison", "technique") and follows in ("impression", "addendum", "closing")
        if preamble and not (name == "reason" and begun):
            own = _end_of_preamble(pieces, doubtful=name == "reason" and follows == "impression")
        begun = begun or (part > 0 and name in ("findings", "impression"))
        name = "findings" if name == "original" else name
        found += [Sentence(name if at < own else "findings", part, piece) for at, piece in enumerate(pieces)]
    return found


def _end_of_preamble(pieces: Sequence[Sequence[Word]], doubtful: bool) -> int:
    """At a blank line. Failing that, and unless all of it may well be preamble, at the end of a line or a sentence."""
    for breaks in (2,) if doubtful else (2, 1, 0):
        if found := next((at for at, piece in enumerate(pieces) if at and piece[0].breaks >= breaks), None):
            return found
    return len(pieces)


def _words(text: str) -> Iterator[Word]:
    end = 0
    for found in WORD.finditer(text):
        start, word = found.start(), found[0].lower()
        breaks = text.count("\n", end, start) or text.count("\r", end, start)
        # A dash between words does a colon's work.
        if end and not breaks and (dash := DASH.fullmatch(text, end, start)):
            yield Word(":", *dash.span(1), 0)
        # "?pneumonia" asks about what follows.
        opens_word = not text[start - 1 : start].isalnum() and text[start + 1 : start + 3].strip()[:1].isalpha()
        if word == "?" and opens_word:
            word = "query"
        yield Word(word, start, end := found.end(), breaks)


def _sections(text: str, words: Sequence[Word], vocabulary: Vocabulary) -> Iterator[tuple[str, Sequence[Word]]]:
    name, first, at = "findings", 0, 0
    while at < len(words):
        if heading := _heading(text, words, at, vocabulary):
            yield name, words[first:at]
            name, first = heading
        at = max(at + 1, first)
    yield name, words[first:]


def _heading(text: str, words: Sequence[Word], at: int, vocabulary: Vocabulary) -> tuple[str, int] | None:
    """The section that starts here, and where its first word is. A heading has a colon, or a line to itself."""
    word = words[at]
    starts_line = at == 0 or word.breaks > 0
    if not (starts_line or text[word.start].isupper() or words[at - 1].text == "."):
        return None
    for end in range(min(at + LONGEST_HEADING, len(words)), at, -1):
        if name := vocabulary.headings.get(tuple(each.text for each in words[at:end])):
            after = words[end] if end < len(words) else None
            if [each.text for each in words[end : end + 3]] == ["(", "s", ")"]:
                end += 3
                after = words[end] if end < len(words) else None
            if after and after.text == ":":
                return name, end + 1
            shouted = text[word.start : words[end - 1].end].isupper() and not (
                after and text[after.start : after.end + 3].isupper()
            )
            # An addendum's heading often goes on with its date and author.
            opens = starts_line and (after is None or after.breaks or shouted or name == "addendum")
            if opens and (at == 0 or words[at - 1].text not in vocabulary.unfinished or words[at - 1].text == ":"):
                return name, end
    return None


def _split(text: str, words: Sequence[Word], vocabulary: Vocabulary) -> Iterator[Sequence[Word]]:
    first = line = 0
    for at, (word, following) in enumerate(itertools.pairwise(words)):
        shortened = word.text == "." and at > 0 and words[at - 1].text in vocabulary.abbreviations
        ends = (word.text in ".;!?" and not shortened) or at - first >= LONGEST_SENTENCE
        if following.breaks:
            ends = ends or _ends_with_line(text, words[first], words[line], word, words[at + 1 : at + 6], vocabulary)
            line = at + 1
        if ends:
            yield words[first : at + 1]
            first = at + 1
    if words[first:]:
        yield words[first:]


def _ends_with_line(
    text: str, opening: Word, line: Word, last: Word, following: Sequence[Word], vocabulary: Vocabulary
) -> bool:
    """Whether a line that has no full stop ends its sentence, or was only wrapped."""
    after = following[0]
    labelled = ":" in [each.text for each in itertools.takewhile(lambda each: not each.breaks, following[1:])]
    if after.breaks > 1 or labelled or BULLET.search(text, last.end, after.end + 2):
        return True
    if last.text in vocabulary.unfinished and last.text not in ("no", "left", "right"):
        return False
    long = last.end - line.start >= WRAPPED_LINE
    if text[after.start].isupper():
        return not (long and text[line.start : after.end].isupper())
    return not (long or not text[opening.start].islower() or after.text in ("or", "and"))
