"""How far a denial or a doubt reaches within a sentence."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

from node.reports.sentences import Mark

PRESENT, ABSENT, UNCERTAIN, ASIDE = "present", "absent", "uncertain", "aside"
FORWARD = {"denies_next": ABSENT, "denies_near": ABSENT, "sets_aside": ASIDE, "doubts_next": UNCERTAIN}
BACKWARD = {"denies_last": ABSENT, "doubts_last": UNCERTAIN}
BOUNDS = {"joins", "stops"}


class Scope(NamedTuple):
    status: str
    cue: int
    """Which mark decided it."""


def clauses_of(marks: Sequence[Mark]) -> list[range]:
    """Each but the first starts with the comma, "and" or "but" that opens it."""
    starts = [0, *(at for at, mark in enumerate(marks) if at and mark.term.cues & BOUNDS), len(marks)]
    return list(map(range, starts, starts[1:]))


def scopes_of(marks: Sequence[Mark]) -> list[Scope | None]:
    """For each mark, what governs it; None if it is simply asserted."""
    clauses = clauses_of(marks)
    scopes: list[Scope | None] = [None] * len(marks)
    active: Scope | None = None
    for number, clause in enumerate(clauses):
        if active and not _carries_on(marks, clauses, number, active):
            active = None
        for at in clause:
            cues = marks[at].term.cues
            # "No pneumothorax: a small effusion."
            if active and marks[at].text[0] == ":" and any(map(is_thing, marks[active.cue : at])):
                active = None
            scopes[at] = None if active and _taken_for_granted(marks, active.cue, at) else active
            if (backward := _status(cues, BACKWARD)) and not _looks_ahead(marks, clause, at):
                for each in _reach_back(marks, clauses, number, at):
                    # "No effusion is suspected" stays denied.
                    if (earlier := scopes[each]) is None or earlier.status == UNCERTAIN:
                        scopes[each] = Scope(backward, at)
                # "Difficult to exclude" works both ways.
                excluding = marks[at].text.split()[-1] in ("exclude", "out") and backward == UNCERTAIN
                active = active or (Scope(backward, at) if excluding else None)
            elif forward := backward or _status(cues, FORWARD):
                # "No opacity to suggest pneumonia" denies both.
                if not (active and active.status != UNCERTAIN and forward == UNCERTAIN):
                    active = Scope(forward, at)
            elif "there" in marks[at].text.split() and active and active.status != ASIDE and at > active.cue + 2:
                active = None
    _answer_label(marks, scopes)
    return scopes


def is_thing(mark: Mark) -> bool:
    return bool(mark.term.findings) or "others" in mark.term.cues


def is_filler(mark: Mark) -> bool:
    """Whether it only says where, how much or how it has changed."""
    term = mark.term
    return not is_thing(mark) and bool(
        term.side or term.change or term.part == "opacity" or term.cues - {"parts"} or not mark.text[0].isalpha()
    )


def _status(cues: frozenset[str], kinds: dict[str, str]) -> str | None:
    return next((status for cue, status in kinds.items() if cue in cues), None) if cues else None


def _taken_for_granted(marks: Sequence[Mark], cue: int, at: int) -> bool:
    if not is_thing(marks[at]):
        return False
    for before in range(at - 1, cue + 1, -1):
        term = marks[before].term
        if marks[before].text == "the":
            return "inside" in marks[before - 1].term.cues
        if not (term.side or term.change or term.part == "opacity" or term.cues & {"places", "opens"}):
            break
    return False


def _looks_ahead(marks: Sequence[Mark], clause: range, at: int) -> bool:
    """Whether a word such as "possible" speaks of what follows it."""
    if "either_way" not in marks[at].term.cues:
        return False
    rest, before = marks[at + 1 : clause.stop], marks[clause.start : at]
    if marks[at].term.change and any(map(is_thing, before)):
        return False
    if any(map(is_thing, rest)) or any("links" in mark.term.cues for mark in rest):
        return True
    return bool(rest) and rest[0].text[0].isalpha() and "places" not in rest[0].term.cues and rest[0].text != "given"


def _carries_on(marks: Sequence[Mark], clauses: Sequence[range], number: int, active: Scope) -> bool:
    """Whether a clause is one more item of the list that a cue began."""
    joint, *words = (marks[at] for at in clauses[number])
    if "stops" in joint.term.cues or "denies_near" in marks[active.cue].term.cues:
        return False
    if not words or words[0].text in ("or", "nor") or joint.text == "(":
        return True
    since = marks[active.cue + 1 : clauses[number].start]
    if not any(mark.text[0].isalpha() for mark in since):
        return active.status != ABSENT
    # "No pneumothorax is seen, ..." is complete.
    if active.status == ABSENT and any("verbs" in mark.term.cues for mark in since[-2:]):
        return False
    if active.status == ASIDE and marks[active.cue].text in ("if", "should"):
        return True
    rest = []
    for mark in marks[clauses[number].start + 1 :]:
        if mark.term.cues & {"stops", "denies_next", "doubts_next", "links"}:
            break
        rest.append(mark)
    listed = any("alternatives" in mark.term.cues for mark in rest)
    if "opens" in words[0].term.cues:
        serial = any(one.text == "," and other.text in ("or", "nor") for one, other in itertools.pairwise(rest))
        return listed and (active.status != ABSENT or serial or words[0].text in ("a", "an", "residual"))
    if listed:
        return True
    # An item after the list's "or" is not part of it.
    closed = active.status == ABSENT and joint.text == "," and any("alternatives" in mark.term.cues for mark in since)
    has_verb = any("verbs" in mark.term.cues for mark in marks[max(active.cue - 2, 0) : active.cue])
    own_verb = (
        any("verbs" in mark.term.cues for mark in words)
        and (has_verb or number - 1 == _clause_of(clauses, active.cue))
        and not any("plural" in mark.term.cues for mark in words)
    )
    particular = any(mark.term.side or mark.term.change or mark.term.part == "cardiomegaly" for mark in words)
    return not (own_verb or particular or (closed and any(map(is_thing, words))))


def _clause_of(clauses: Sequence[range], at: int) -> int:
    return next(number for number, clause in enumerate(clauses) if at in clause)


def _reach_back(marks: Sequence[Mark], clauses: Sequence[range], number: int, cue: int) -> range:
    """What a cue that follows its subject speaks of."""

    def words(clause: int) -> Sequence[Mark]:
        return marks[clauses[clause].start : min(clauses[clause].stop, cue)]

    # "The effusion, seen before, has resolved."
    first = number
    while first and all(map(is_filler, words(first))):
        first -= 1
    if first and "verbs" in words(first)[min(1, len(words(first)) - 1)].term.cues and first < number:
        first -= 1
    verbs = [mark for mark in marks[max(cue - 3, 0) : cue] if "verbs" in mark.term.cues]
    plural = not verbs or "plural" in verbs[0].term.cues
    listed = any("alternatives" in mark.term.cues for mark in words(first))
    if plural or listed:
        # A plural that is one item's own, as in "cardiomegaly, effusions have resolved", makes no list.
        while first and (joint := words(first)[0]).term.cues & {"joins"} and (listed or joint.text == "and"):
            before = words(first - 1)
            if any(mark.term.cues & {"verbs", *FORWARD} or mark.term.change for mark in before):
                break
            first, listed = first - 1, True
    start = clauses[first].start
    # In "the opacity suggests that pneumonia cannot be excluded", the opacity is not in doubt.
    cues, linking = {"links", "doubts_next"}, ("that", "so")
    turns = [at for at in range(start, cue) if marks[at].term.cues & cues or marks[at].text in linking]
    turns = [at for at in turns if any(map(is_thing, marks[at:cue])) and "doubts_last" in marks[cue].term.cues]
    return range(max([start, *turns]), cue)


def _answer_label(marks: Sequence[Mark], scopes: list[Scope | None]) -> None:
    """In a form, "Pneumothorax: no" denies, and "Effusion:" alone says nothing."""
    colon = next((at for at, mark in enumerate(marks) if mark.text == ":"), None)
    if colon is None:
        return
    answer = [at for at in range(colon + 1, len(marks)) if marks[at].text[0].isalnum()]
    repeated = {name for mark in marks[:colon] for name in mark.term.findings} & {
        name for at in answer for name in marks[at].term.findings
    }
    if not answer or repeated:
        scopes[:colon] = [Scope(ASIDE, colon)] * colon
    elif all("verbs" in marks[at].term.cues or marks[at].text == "evidence" for at in answer[1:]) and (
        status := _status(marks[answer[0]].term.cues, FORWARD)
    ):
        scopes[:colon] = [Scope(status, answer[0])] * colon
