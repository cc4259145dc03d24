"""Unit vectors, stored by image, and searched in memory."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from storage.database import Database
from storage.facts import Facts

Vectors = NDArray[np.floating[Any]]
PAGE = 10_000
ERASURES = "erasures"
"""The fact that counts them, so that an index in another process lets go of forgotten vectors too."""


@dataclass(frozen=True, eq=False)
class Hit:
    image: int
    owner: str
    vector: Vectors


class VectorIndex:
    """One model version's vectors. It follows the table, so it sees what other processes add.

    A hit may name an image that has since been deleted.
    """

    def __init__(self, db: Database, model: str) -> None:
        self._db, self._model = db, model
        self._erasures = None
        self.clear()

    def clear(self) -> None:
        """Drop what is in memory; the next search reads it again."""
        self._matrix: Vectors = np.zeros((0, 0), np.float32)
        self._images: list[int] = []
        self._owners: list[str] = []
        self._row_of_image: dict[int, int] = {}
        self._first_of_owner: dict[str, int] = {}
        self._seen = 0

    def save(self, image: int, owner: str, vector: Vectors) -> None:
        self._db.execute(
            "REPLACE INTO vectors (image, model, owner, vector) VALUES (?, ?, ?, ?)",
            *(image, self._model, owner, vector.astype("<f4").tobytes()),
        )

    def nearest(self, queries: Vectors, count: int) -> list[Hit]:
        """The most similar to any of `queries`, best first."""
        self._follow()
        if not self._images:
            return []
        scores = (self._matrix[: len(self._images)] @ queries.astype(np.float32).T).max(axis=1)
        best = np.argpartition(-scores, count)[:count] if len(scores) > count else np.arange(len(scores))
        return [self._hit(row) for row in best[np.argsort(-scores[best], kind="stable")]]

    def count_owners(self) -> int:
        self._follow()
        return len(self._first_of_owner)

    def one_for_each_owner(self, most: int) -> list[Hit]:
        """Of the owners who came last."""
        self._follow()
        return [self._hit(row) for row in list(self._first_of_owner.values())[-most:]]

    def _hit(self, row: int) -> Hit:
        return Hit(self._images[row], self._owners[row], self._matrix[row].copy())

    def _follow(self) -> None:
        if (erasures := Facts(self._db).get(ERASURES)) != self._erasures:
            self._erasures = erasures
            self.clear()
        sql = "SELECT * FROM vectors WHERE id > ? AND model = ? ORDER BY id LIMIT ?"
        while rows := self._db.rows(sql, self._seen, self._model, PAGE):
            for row in rows:
                self._put(row["image"], row["owner"], np.frombuffer(row["vector"], "<f4"))
            self._seen = rows[-1]["id"]

    def _put(self, image: int, owner: str, vector: Vectors) -> None:
        row = self._row_of_image.setdefault(image, len(self._images))
        if row == len(self._images):
            self._images.append(image)
            self._owners.append(owner)
        if row >= len(self._matrix):
            self._matrix = np.resize(self._matrix, (row + row // 4 + 1024, len(vector)))
        self._owners[row], self._matrix[row] = owner, vector
        self._first_of_owner.setdefault(owner, row)
