"""What one sentence says of each finding, with its side and its change."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from node.reports.scope import ABSENT, ASIDE, PRESENT, UNCERTAIN, Scope, clauses_of, is_filler, is_thing, scopes_of
from node.reports.sentences import Mark, Sentence

SIDELESS = "cardiomegaly", "edema", "emphysema"


@dataclass(frozen=True)
class Statement:
    finding: str
    status: str
    side: str | None
    """Left, right or both."""
    change: str | None
    partial: bool
    """Whether a denial leaves room for some of the finding, as "no large effusion" does."""
    words: tuple[str, ...]
    """Those that decided it."""
    section: str
    part: int
    span: tuple[int, int]
    """Where its sentence is."""


def statements_of(text: str, sentence: Sentence, marks: Sequence[Mark]) -> Iterator[Statement]:
    if not any(mark.term.findings or mark.term.part for mark in marks):
        return
    scopes, clauses = scopes_of(marks), clauses_of(marks)
    _weigh_alternatives(marks, scopes)
    named = [(name, PRESENT, at, at) for at, mark in enumerate(marks) for name in mark.term.findings]
    claims = [*named, *_described(marks, clauses)]
    sides, changes = _sides(marks, clauses), _changes(marks, clauses, {anchor for _, _, anchor, _ in claims})
    for finding, status, anchor, word in sorted(claims, key=lambda claim: claim[2]):
        scope = scopes[word]
        if scope and (scope.status == ASIDE or scope.status == status == ABSENT):
            continue
        if scope and not (status == ABSENT and scope.status == UNCERTAIN):
            status = scope.status
        clause = next(each for each in clauses if anchor in each)
        own_sides = sides.get(anchor, []) if anchor == word else [at for at in clause if marks[at].term.side]
        own_sides = [] if finding in SIDELESS else own_sides
        changed = changes.get(anchor)
        if status == ABSENT:
            changed = scope.cue if scope and marks[scope.cue].term.change else None
        elif changed == word or (changed is not None and marks[changed].term.change == "resolved"):
            changed = None
        reach = range(min(clause.start, scope.cue if scope else anchor), max(anchor, word))
        limits = [at for at in reach if "limits" in marks[at].term.cues and status == ABSENT]
        # "No new opacity or effusion" limits both, and "no large effusion or pneumothorax" may.
        deciding = {anchor, word, *own_sides, *limits, changed, scope.cue if scope else None}
        named_sides = {marks[at].term.side for at in own_sides}
        yield Statement(
            finding,
            status,
            side="both" if len(named_sides) > 1 else next(iter(named_sides), None),
            change=None if changed is None else marks[changed].term.change,
            partial=bool(limits),
            words=tuple(
                " ".join(text[marks[at].start : marks[at].end].split())
                for at in sorted(at for at in deciding if at is not None)
            ),
            section=sentence.section,
            part=sentence.part,
            span=sentence.span,
        )


def _weigh_alternatives(marks: Sequence[Mark], scopes: list[Scope | None]) -> None:
    """Neither of "atelectasis or pneumonia" is sure."""
    for at, mark in enumerate(marks):
        if "alternatives" in mark.term.cues and scopes[at] is None:
            before = next((each for each in range(at - 1, max(at - 4, -1), -1) if marks[each].term.findings), None)
            after = next((each for each in range(at + 1, min(at + 5, len(marks))) if marks[each].term.findings), None)
            pair = [each for each in (before, after) if each is not None]
            if len({marks[each].term.findings for each in pair}) == 2 or (mark.text != "or" and len(pair) == 1):
                for each in pair:
                    scopes[each] = scopes[each] or Scope(UNCERTAIN, at)


def _described(marks: Sequence[Mark], clauses: Sequence[range]) -> Iterator[tuple[str, str, int, int]]:
    """Each finding with its status, where its part is named, and where it is described."""
    for at, mark in enumerate(marks):
        if (finding := mark.term.part) and (word := _description(marks, at, finding)) is not None:
            status = dict(marks[word].term.describes)[finding]
            # "Borderline enlarged", and "normal to mildly enlarged".
            near = {dict(each.term.describes).get(finding) for each in marks[max(word - 1, 0) : word + 4]}
            ranged = len(near - {None}) > 1 and any(each.text in ("to", "or") for each in marks[word + 1 : word + 2])
            yield finding, UNCERTAIN if ranged else status, at, word


def _description(marks: Sequence[Mark], part: int, finding: str) -> int | None:
    def describes(at: int) -> bool:
        return finding in dict(marks[at].term.describes)

    def is_subject(mark: Mark) -> bool:
        return is_thing(mark) or "parts" in mark.term.cues or mark.term.part not in (None, finding)

    for at in range(part - 1, max(part - 5, -1), -1):
        if describes(at):
            return at
        if is_subject(marks[at]) or marks[at].term.cues & {"joins", "stops", "verbs"} or marks[at].text == ":":
            break
    said = False
    for at in range(part + 1, len(marks)):
        mark = marks[at]
        if describes(at):
            # In "stable heart, enlarged hila" the word belongs to what follows it.
            following = marks[at + 1 : at + 4]
            ends = "in", "."
            nouns = (each for each in following if is_subject(each) or each.term.cues - {"places"} or each.text in ends)
            noun = next(nouns, None)
            apart = any(each.term.cues & {"joins", "stops"} for each in marks[part:at])
            of_another = noun and is_subject(noun) and (apart or is_thing(noun))
            return None if of_another and "denies_next" not in mark.term.cues else at
        if is_thing(mark) or (is_subject(mark) and (said or marks[part - 1].term.change)):
            return None
        said = said or bool(mark.term.cues & {"verbs", "stops"} or mark.term.change)
    return None


def _sides(marks: Sequence[Mark], clauses: Sequence[range]) -> dict[int, list[int]]:
    """For each thing, the marks that give its side."""
    sides: dict[int, list[int]] = {}
    things = [at for at, mark in enumerate(marks) if is_thing(mark)]
    for clause in clauses:
        for at in (at for at in clause if marks[at].term.side):
            before = max((each for each in things if each < at), default=None)
            after = min((each for each in things if each >= at), default=None)
            between = marks[at + 1 : after]
            breaks = {"joins", "stops", "links", "doubts_next", "denies_next", "verbs", "alternatives"}
            direct = not any(each.term.cues & breaks for each in between)
            # "Right and left effusions", and "right middle and lower lobe opacities".
            shared = all(
                is_filler(each) and not each.term.cues & {"stops", "verbs", "opens", "denies_next"} for each in between
            ) and (before is None or before < clause.start)
            if after is not None and after in clause and (direct or before is None or before < clause.start):
                owner = after
            elif before is not None and before in clause:
                owner = before
            elif after is not None and shared and (before is None or at + 1 == clause.stop or before not in sides):
                owner = after
            # A side that may be something else's can widen a finding's, but never gives it one.
            elif before is not None and (before in sides or all(is_filler(marks[each]) for each in clause)):
                owner = before
            else:
                continue
            sides.setdefault(owner, []).append(at)
    # "A left opacity, likely atelectasis" puts both on the left.
    for before, at in itertools.pairwise(things):
        between = marks[before + 1 : at]
        linked = any(each.term.cues & {"links", "doubts_next"} for each in between) and not any(
            each.text in ("and", "with") for each in between
        )
        listed = all(each.text == "/" or "alternatives" in each.term.cues for each in between)
        if at not in sides and before in sides and marks[before].term.findings and (linked or listed):
            sides[at] = sides[before]
    return sides


def _changes(marks: Sequence[Mark], clauses: Sequence[range], anchors: set[int]) -> dict[int, int]:
    """For each finding, the mark that says how it has changed."""
    changes: dict[int, int] = {}
    earlier: list[int] = []
    for clause in clauses:
        here = [at for at in clause if at in anchors]
        words = [at for at in clause if marks[at].term.change]
        if words and not here and all(is_filler(marks[at]) for at in range(clause.start, words[0])):
            # "The effusion, unchanged", but not "effusion, stable catheter".
            if not any(
                is_thing(marks[at]) or "parts" in marks[at].term.cues or marks[at].term.part == "cardiomegaly"
                for at in clause
            ):
                changes |= {at: words[0] for at in earlier if at not in changes}
        elif words:
            changes |= {at: min(words, key=lambda word: (abs(word - at), word)) for at in here}
        elif here and earlier and marks[clause.start].text == "and" and earlier[-1] in changes:
            # "No change in the effusion and atelectasis."
            plain = not any("verbs" in marks[at].term.cues for at in range(earlier[-1], clause.stop))
            if plain and changes[earlier[-1]] < earlier[-1]:
                changes |= dict.fromkeys(here, changes[earlier[-1]])
        earlier = here or earlier
    return changes
