"""A few bytes for each of many vectors, from which the likely neighbours of a query can be picked in milliseconds.

Strangers' identity vectors lie about evenly in a hundred dimensions, with no clusters for a search to skip. So every
sketch is scanned, by Faiss's 4-bit product quantiser.
"""

from typing import Any

import faiss
import numpy as np
from numpy.typing import NDArray

DIMENSIONS = 128
"""The principal ones, turned at random so that each holds as much as another, and kept at 2 bits each."""
SAMPLE = 10_000
SHORTLISTED, FEWEST_SHORTLISTED = 25, 1000
"""How many for each neighbour that is asked for, and at least."""


class Sketches:
    """Of the rows of a matrix, which may grow at its end."""

    def __init__(self, matrix: NDArray[np.floating[Any]]) -> None:
        self._fitted, kept = len(matrix), min(DIMENSIONS, matrix.shape[1]) // 2 * 2
        self._index = faiss.index_factory(matrix.shape[1], f"PCAR{kept},PQ{kept // 2}x4fs")
        self._index.train(matrix[:: -(-len(matrix) // SAMPLE)].astype(np.float32))

    def outgrown_by(self, matrix: NDArray[np.floating[Any]]) -> bool:
        """Whether most vectors came after the fit, perhaps from other equipment."""
        return len(matrix) > 2 * self._fitted

    def shortlist(self, matrix: NDArray[np.floating[Any]], queries: NDArray[Any], count: int) -> NDArray[np.int64]:
        """Rows among which the `count` nearest to each query almost surely are."""
        # The threads of a search this short cost more than they save, and would take cores from the networks.
        faiss.omp_set_num_threads(1)
        for start in range(self._index.ntotal, len(matrix), SAMPLE):
            self._index.add(matrix[start : start + SAMPLE].astype(np.float32))
        _, rows = self._index.search(queries, max(SHORTLISTED * count, FEWEST_SHORTLISTED))
        return np.unique(rows[rows >= 0])
