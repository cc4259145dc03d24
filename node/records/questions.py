"""Answer the site's own questions. Only the labels are kept, and each process fits its heads from them.

So a head is always the present model's, and holds nothing of a patient who has been forgotten.
"""

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING

from models.classifiers.inputs import Example
from models.errors import ModelError
from models.imaging.geometry import Box
from node.domain.film import Film
from node.domain.result import Answer
from node.records.films import Films
from storage.questions import Label, StoredQuestion

if TYPE_CHECKING:
    from models.classifiers.heads import Head


class SiteQuestions:
    def __init__(self, films: Films) -> None:
        self._films, self._questions = films, films.store.questions
        self._heads: dict[StoredQuestion, Head | str] = {}

    def answers(self, film: Film, wait: bool) -> dict[str, Answer]:
        """Without `wait`, a question is left out while a new model has yet to analyse its labelled films."""
        ready = [each for each in self._current() if wait or each in self._heads or not self._stale(each)]
        heads = {question.name: self.head(question) for question in ready}
        return {name: answer_of(head, film) for name, head in heads.items() if not isinstance(head, str)}

    def head(self, question: StoredQuestion) -> "Head | str":
        """Or why there is none any more."""
        try:
            head = self._heads.get(question) or fit(self._films, self._questions.labels(question.id))
        except ModelError as error:
            head = str(error).splitlines()[0]
        self._heads[question] = head
        return head

    def prepare(self) -> bool:
        """One step towards having every head ready before a film needs it. False if there is none to take."""
        question = next((each for each in self._current() if each not in self._heads), None)
        if question and (stale := self._stale(question)) and self._films.film(stale):
            return True
        return bool(question and self.head(question))

    def _current(self) -> list[StoredQuestion]:
        questions = self._questions.all()
        self._heads = {question: head for question in questions if (head := self._heads.get(question))}
        return questions

    def _stale(self, question: StoredQuestion) -> int | None:
        return self._questions.labelled_by_another(question.id, self._films.model)


def fit(films: Films, labels: Sequence[Label]) -> "Head":
    from models.classifiers.heads import fit_head

    by_film: dict[int, list[Label]] = {}
    for label in labels:
        by_film.setdefault(label.image, []).append(label)
    return fit_head([_example(film, own) for image, own in by_film.items() if (film := films.film(image))])


def answer_of(head: "Head", film: Film) -> Answer:
    chance, box = head.ask(film.analysis)
    where = box and film.analysis.stored_box(box).in_pixels(film.header.columns, film.header.rows)
    return Answer(
        answer="yes" if chance >= 0.5 else "no", probability=round(chance, 3), box=where if chance >= 0.5 else None
    )


def _example(film: Film, labels: Sequence[Label]) -> Example:
    drawn = [(film.analysis.upright_box(Box(*json.loads(each.box))), each.answer) for each in labels if each.box]
    return Example(
        patient=film.header.patient_key or film.header.study_instance_uid,
        analysis=film.analysis,
        answer=any(each.answer for each in labels),
        regions=[(box, answer) for box, answer in drawn if box],
    )
