"""Unit vectors, stored by image, and searched in memory. Nothing that is derived from them is written to disk."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray

from storage.database import Database
from storage.node_state import NodeState

if TYPE_CHECKING:
    from storage.sketches import Sketches

Vectors = NDArray[np.floating[Any]]
VectorTable = Literal["identity_vectors", "retrieval_vectors"]

STORED = np.dtype("<f2")
PAGE = 10_000
MOST_EXACT = 50_000
"""A search of up to so many compares the query with every one."""
REPLACED = 0
ERASURES = "erasures"
"""The name of their count in the node's state, so that an index in another process lets go of forgotten vectors too."""


@dataclass(frozen=True, eq=False)
class Hit:
    image: int
    owner: str
    vector: Vectors


class VectorIndex:
    """One version's vectors. It follows the table's committed rows, so it sees what other processes add, and
    never what is rolled back.

    A hit may name an image that has since been deleted. Only one thread at a time may search.
    """

    def __init__(self, db: Database, model: str, table: VectorTable) -> None:
        self._db, self._model, self._table = db, model, table
        self._erasures = None
        self.clear()

    def clear(self) -> None:
        """Drop what is in memory; the next search reads it again."""
        self._matrix: Vectors = np.zeros((0, 0), np.float32)
        self._images = np.zeros(0, np.int64)
        self._owners: list[str] = []
        self._first_of_owner: dict[str, int] = {}
        self._sketches: Sketches | None = None
        self._seen = self._highest = self._searches = 0

    def save(self, image: int, owner: str, vector: Vectors) -> None:
        sql = f"REPLACE INTO {self._table} (image, model, owner, vector) VALUES (?, ?, ?, ?)"
        self._db.execute(sql, image, self._model, owner, vector.astype(STORED).tobytes())

    def change_owner(self, image: int, owner: str) -> None:
        """As a new row, which is what indexes in memory follow."""
        same = f"SELECT image, model, ?, vector FROM {self._table} WHERE image = ?"
        self._db.execute(f"REPLACE INTO {self._table} (image, model, owner, vector) {same}", owner, image)

    def nearest(self, queries: Vectors, count: int) -> list[Hit]:
        """The most similar to any of `queries`, best first."""
        self._follow()
        if not self._owners:
            return []
        self._searches += 1
        queries, matrix = queries.astype(np.float32), self._matrix[: len(self._owners)]
        # Sketching takes as long as many searches, which a command that searches once should not wait for.
        if len(matrix) > MOST_EXACT and self._searches > 1:
            rows = self._shortlist(matrix, queries, count)
            scores = _scores(matrix[rows], queries)
        else:
            rows, scores = np.arange(len(matrix)), _scores(matrix, queries)
        standing = self._images[rows] != REPLACED
        rows, scores = rows[standing], scores[standing]
        best = np.argpartition(-scores, count)[:count] if len(scores) > count else np.arange(len(scores))
        return [self._hit(row) for row in rows[best[np.argsort(-scores[best], kind="stable")]]]

    def latest(self, most: int) -> list[Hit]:
        """Straight from the table, so that the rest need not be read."""
        sql = f"SELECT * FROM {self._table} WHERE model = ? ORDER BY id DESC LIMIT ?"
        rows = self._db.rows(sql, self._model, most)
        vectors = (np.frombuffer(row["vector"], STORED).astype(np.float32) for row in rows)
        return [Hit(row["image"], row["owner"], vector) for row, vector in zip(rows, vectors, strict=True)]

    def count_owners(self) -> int:
        self._follow()
        return len(self._first_of_owner)

    def one_for_each_owner(self, most: int) -> list[Hit]:
        """Of the owners who came last."""
        self._follow()
        return [self._hit(row) for row in list(self._first_of_owner.values())[-most:]]

    def _hit(self, row: int) -> Hit:
        return Hit(int(self._images[row]), self._owners[row], self._matrix[row].astype(np.float32))

    def _shortlist(self, matrix: Vectors, queries: Vectors, count: int) -> NDArray[np.int64]:
        from storage.sketches import Sketches

        if self._sketches is None or self._sketches.outgrown_by(matrix):
            self._sketches = Sketches(matrix)
        return self._sketches.shortlist(matrix, queries, count)

    def _follow(self) -> None:
        if (erasures := NodeState(self._db).get(ERASURES)) != self._erasures:
            self._erasures = erasures
            self.clear()
        sql = f"SELECT id, image, owner, vector FROM {self._table} WHERE id > ? AND model = ? ORDER BY id LIMIT ?"
        while rows := self._db.rows(sql, self._seen, self._model, PAGE, committed=True):
            images = np.array([row["image"] for row in rows])
            vectors = np.frombuffer(b"".join(row["vector"] for row in rows), STORED).reshape(len(rows), -1)
            self._replace(images[images <= self._highest])
            self._append(images, [row["owner"] for row in rows], vectors)
            self._seen, self._highest = rows[-1]["id"], max(self._highest, int(images.max()))

    def _replace(self, images: NDArray[np.int64]) -> None:
        """Put aside the rows of those images that have been saved again."""
        if not len(images):
            return
        for row in np.flatnonzero(np.isin(self._images[: len(self._owners)], images)):
            self._images[row] = REPLACED
            if self._first_of_owner.get(self._owners[row]) == row:
                del self._first_of_owner[self._owners[row]]

    def _append(self, images: NDArray[np.int64], owners: list[str], vectors: Vectors) -> None:
        start, end = len(self._owners), len(self._owners) + len(owners)
        if end > MOST_EXACT:
            self._matrix = self._matrix.astype(STORED, copy=False)
        if end > len(self._matrix):
            # In place, since a copy would double the memory. No view of either outlives a search.
            self._matrix.resize((end + 1024, vectors.shape[1]), refcheck=False)
            self._images.resize(end + 1024, refcheck=False)
        self._matrix[start:end], self._images[start:end] = vectors, images
        self._owners += owners
        for row, owner in enumerate(owners, start):
            self._first_of_owner.setdefault(owner, row)


def _scores(matrix: Vectors, queries: Vectors) -> Vectors:
    pages = (matrix[start : start + PAGE].astype(np.float32, copy=False) for start in range(0, len(matrix), PAGE))
    return np.concatenate([(page @ queries.T).max(axis=1) for page in pages])
