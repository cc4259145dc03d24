"""The phrases that the parser knows: the shipped ones, and a site's own."""

import itertools
import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from node.support.errors import ConfigError

SHIPPED = Path(__file__).with_name("vocabulary.toml")
WORD = re.compile(r"\d+(?:\.\d+)?|[^\W\d_]+|[,:;.!?/()>]")
# A site may name further findings, and no other kind of list.
OPEN_TABLES = "findings", "described"
DESCRIBING = "parts", "present", "uncertain", "absent"
MOST_WORDINGS = 10_000

Phrase = tuple[str, ...]


@dataclass(frozen=True)
class Term:
    """All that one phrase means."""

    cues: frozenset[str] = frozenset()
    findings: tuple[str, ...] = ()
    side: str | None = None
    change: str | None = None
    part: str | None = None
    """The finding that is told by describing this part of the chest."""
    describes: tuple[tuple[str, str], ...] = ()
    """Each finding that it tells of, with the status that it gives."""


class Vocabulary:
    def __init__(self, lists: dict[tuple[str, ...], list[Phrase]]) -> None:
        meanings: dict[Phrase, tuple[tuple[str, ...], ...]] = {}
        for place, phrases in lists.items():
            if place[0] not in ("sections", "language", "sexes"):
                for phrase in phrases:
                    meanings[phrase] = (*meanings.get(phrase, ()), place)
        terms = {places: _term(places) for places in set(meanings.values())}
        self.terms = {phrase: terms[places] for phrase, places in meanings.items()}
        self.beginnings = {phrase[:length] for phrase in self.terms for length in range(1, len(phrase) + 1)}
        self.headings = {phrase: place[1] for place in lists if place[0] == "sections" for phrase in lists[place]}
        self.sexes = {phrase[0]: place[1] for place in lists if place[0] == "sexes" for phrase in lists[place]}
        self.findings = tuple(dict.fromkeys(place[1] for place in lists if place[0] in OPEN_TABLES))
        words = {place: set(itertools.chain.from_iterable(phrases)) for place, phrases in lists.items()}
        foreign = words.pop(("language", "foreign"))
        self.known = set().union(*words.values())
        self.foreign = foreign - self.known
        self.abbreviations, self.unfinished = words["language", "abbreviations"], words["language", "unfinished"]


@cache
def load_vocabulary(own: Path | None = None) -> Vocabulary:
    """`own` is a site's file. Where it gives a phrase a meaning, the shipped meanings of that phrase go."""
    lists = dict(_lists(SHIPPED))
    added = dict(_lists(own)) if own else {}
    for place in added:
        described = len(place) == 3 and place[0] == "described" and place[2] in DESCRIBING
        if place not in lists and not described and not (len(place) == 2 and place[0] == "findings"):
            near = [".".join(each) for each in lists if each[0] == place[0]] or sorted({each[0] for each in lists})
            raise ConfigError(f"{own}: `{'.'.join(place)}` is not a list of the vocabulary.\nUse {', '.join(near)}.")
    redefined = {phrase for place in added if place[0] not in ("sections", "language") for phrase in added[place]}
    for place, phrases in lists.items():
        if redefined and place[0] not in ("sections", "language"):
            lists[place] = [phrase for phrase in phrases if phrase not in redefined]
    return Vocabulary(lists | {place: [*lists.get(place, ()), *phrases] for place, phrases in added.items()})


def _lists(file: Path) -> Iterator[tuple[tuple[str, ...], list[Phrase]]]:
    def walk(place: tuple[str, ...], value: Any) -> Iterator[tuple[tuple[str, ...], list[Phrase]]]:
        if isinstance(value, dict):
            for name, inner in value.items():
                yield from walk((*place, name), inner)
        elif isinstance(value, list) and all(isinstance(each, str) for each in value):
            yield place, [phrase for pattern in value for phrase in _wordings(file, pattern)]
        else:
            raise ConfigError(f'{file}: `{".".join(place)}` is {value!r}.\nWrite a list of phrases, as in ["a", "b"].')

    try:
        return walk((), tomllib.loads(file.read_text("utf-8-sig")))
    except OSError as error:
        raise ConfigError(f"the vocabulary {file} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise ConfigError(f"{file} is not UTF-8 text.\nSave it again with the encoding UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(f"{file} is not valid TOML: {error}.") from None


def _wordings(file: Path, pattern: str) -> list[Phrase]:
    wordings: list[Phrase] = [()]
    for slot in pattern.lower().split():
        optional = len(slot) > 1 and slot.endswith("?")
        choices = [tuple(WORD.findall(each)) for each in (slot[:-1] if optional else slot).split("|")] + [()] * optional
        if len(wordings) * len(choices) > MOST_WORDINGS:
            raise ConfigError(f"{file}: {pattern!r} has over {MOST_WORDINGS:,} wordings.\nSplit it into several.")
        wordings = [start + choice for start in wordings for choice in choices]
    return list(filter(None, wordings))


def _term(places: tuple[tuple[str, ...], ...]) -> Term:
    def named(table: str) -> list[str]:
        return list(dict.fromkeys(place[1] for place in places if place[0] == table))

    described = [(place[1], place[2]) for place in places if place[0] == "described"]
    return Term(
        cues=frozenset(named("cues")),
        findings=tuple(named("findings")),
        side=next(iter(named("sides")), None),
        change=next(iter(named("changes")), None),
        part=next((finding for finding, role in described if role == "parts"), None),
        describes=tuple(each for each in described if each[1] != "parts"),
    )
