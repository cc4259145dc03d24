"""Answer the site's own questions. Only the labels are kept, and each process fits its heads from them.

So a head is always the present model's, and holds nothing of a patient who has been forgotten.
"""

import json
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING

from models.classifiers.inputs import Example
from models.errors import ModelError
from models.imaging.geometry import Box
from node.domain.film import Film, Header
from node.domain.result import Answer
from node.records.films import Films
from node.support.errors import NodeError
from storage.questions import Label, StoredQuestion

if TYPE_CHECKING:
    from models.classifiers.heads import Head


class SiteQuestions:
    """`reanalyse` is `Records.reanalyse`. One thread fits the heads, and any may read their answers."""

    def __init__(self, films: Films, reanalyse: Callable[[int], Film | None]) -> None:
        self._films, self._questions, self._reanalyse = films, films.store.questions, reanalyse
        self._heads: dict[StoredQuestion, Head | str] = {}

    def answers(self, film: Film) -> dict[str, Answer]:
        """Of the heads that have been fitted."""
        heads = {question.name: self._heads.get(question, "") for question in self._questions.all()}
        return {name: answer_of(head, film) for name, head in heads.items() if not isinstance(head, str)}

    def fit_heads(self, wait: bool = True) -> dict[StoredQuestion, "Head | str"]:
        """Each question's head, or why it has none.

        Without `wait`, a question is left out while new networks have yet to analyse its labelled films.
        """
        ready = (each for each in self._questions.all() if wait or each in self._heads or not self._stale(each))
        self._heads = {question: self._heads.get(question) or self._refit(question) for question in ready}
        return self._heads

    def prepare(self) -> bool:
        """One step towards having every head ready before a film needs it. False if there is none to take."""
        fitted = self.fit_heads(wait=False)
        stale = next(filter(None, (self._stale(each) for each in self._questions.all() if each not in fitted)), None)
        return bool(stale and self._reanalyse(stale))

    def fit(self, labels: Sequence[Label]) -> "Head":
        from models.classifiers.heads import fit_head

        assert not self._films.store.in_transaction, "a fit takes seconds"
        by_film: dict[int, list[Label]] = {}
        for label in labels:
            by_film.setdefault(label.image, []).append(label)
        return fit_head([_example(film, own) for image, own in by_film.items() if (film := self._reanalyse(image))])

    def named(self, name: str) -> StoredQuestion:
        if question := next((each for each in self._questions.all() if each.name == name), None):
            return question
        raise NodeError(f"there is no question {name!r}.\nRun `priorcheck questions list` to see them.")

    def ask(self, name: str, images: Iterable[int]) -> list[tuple[Header, Answer]]:
        """Of stored films, the surest yes first."""
        if isinstance(head := self._refit(self.named(name)), str):
            raise NodeError(f"{head}\nFit {name} again with more labels.")
        answers = [(film.header, answer_of(head, film)) for film in filter(None, map(self._reanalyse, images))]
        return sorted(answers, key=lambda each: -each[1].probability)

    def _refit(self, question: StoredQuestion) -> "Head | str":
        try:
            return self.fit(self._questions.labels(question.id))
        except ModelError as error:
            return str(error).splitlines()[0]

    def _stale(self, question: StoredQuestion) -> int | None:
        return self._questions.labelled_by_another(question.id, str(self._films.versions))


def answer_of(head: "Head", film: Film) -> Answer:
    chance, box = head.ask(film.analysis)
    where = box and film.analysis.stored_box(box).in_pixels(film.header.columns, film.header.rows)
    yes = chance >= 0.5
    return Answer(answer="yes" if yes else "no", probability=round(chance, 3), box=where if yes else None)


def _example(film: Film, labels: Sequence[Label]) -> Example:
    drawn = [(film.analysis.upright_box(Box(*json.loads(each.box))), each.answer) for each in labels if each.box]
    patient, answer = film.header.patient_key or film.header.study_instance_uid, any(each.answer for each in labels)
    return Example(patient, film.analysis, answer, [(box, yes) for box, yes in drawn if box])
