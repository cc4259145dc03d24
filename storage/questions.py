"""The site's own questions, and the labels from which their heads are fitted."""

from collections.abc import Iterable
from dataclasses import dataclass

from storage.table import Queries

LIVE = "labels JOIN images ON images.id = image WHERE +status = 'analysed'"


@dataclass(frozen=True)
class StoredQuestion:
    id: int
    """A question that is fitted again gets a new one."""
    name: str
    fitted_at: float
    labels: int
    """How many it has now: a label goes with its film's analysis."""


@dataclass(frozen=True)
class Label:
    image: int
    answer: bool
    box: str | None
    """The region that it is about, as the node's JSON, unless it is about the whole film."""


class QuestionTable(Queries):
    def save(self, name: str, labels: Iterable[Label], now: float) -> None:
        with self._db.transaction():
            self.remove(name)
            question = self._db.insert("questions", name=name, fitted_at=now)
            for label in labels:
                self._db.insert("labels", question=question, **vars(label))

    def remove(self, name: str) -> None:
        self._db.execute("DELETE FROM questions WHERE name = ?", name)

    def all(self) -> list[StoredQuestion]:
        rows = self._db.rows(
            f"SELECT *, (SELECT count(*) FROM {LIVE} AND question = questions.id) labels FROM questions ORDER BY name"
        )
        return [StoredQuestion(**row) for row in rows]

    def labels(self, question: int) -> list[Label]:
        rows = self._db.rows(f"SELECT image, answer, box FROM {LIVE} AND question = ? ORDER BY labels.rowid", question)
        return [Label(row["image"], bool(row["answer"]), row["box"]) for row in rows]

    def labelled_by_another(self, question: int, model: str) -> int | None:
        """One of the question's films that `model` has not analysed."""
        sql = f"SELECT image FROM {LIVE} AND question = ? AND model != ? LIMIT 1"
        image: int | None = self._db.value(sql, question, model)
        return image
