import contextlib

import numpy as np
import pytest

from models.numeric import unit
from storage import upkeep, vectors
from storage.images import Origin

COUNT = 6000


def added(store, index, vector, owner="someone"):
    image = store.images.add(uid="", sop_class="", study="", origin=Origin.AUDITED, source="", now=0)
    index.save(image, owner, vector)
    return image


@pytest.fixture(params=["exact", "sketched"])
def filled(request, store, monkeypatch):
    """An index that has been searched, and its vectors. Image `n` is row `n - 1`."""
    monkeypatch.setattr(vectors, "PAGE", 700)
    monkeypatch.setattr(vectors, "MOST_EXACT", COUNT * 2 if request.param == "exact" else 1000)
    matrix, index = (
        unit(np.random.default_rng(0).normal(size=(COUNT, 24))),
        store.vector_index("identity_vectors", "v1"),
    )
    with store.transaction():
        for row, vector in enumerate(matrix):
            added(store, index, vector, f"owner {row // 2}")
    for _ in range(2):
        index.nearest(matrix[:1], 1)
    assert (index._sketches is None) == (request.param == "exact")
    return index, matrix


def test_a_search_agrees_with_numpy_for_one_query_or_two(filled):
    index, matrix = filled
    stored = matrix.astype(np.float16).astype(np.float32)
    for queries in np.split(unit(np.random.default_rng(1).normal(size=(30, 24))), [*range(1, 10), *range(10, 30, 2)]):
        hits = index.nearest(queries, 10)
        assert [hit.image - 1 for hit in hits] == np.argsort(-(stored @ queries.T).max(axis=1))[:10].tolist()
        assert (hits[0].owner, hits[0].vector.dtype) == (f"owner {(hits[0].image - 1) // 2}", np.float32)


def test_what_is_added_refiled_or_forgotten_is_followed(filled, store):
    index, matrix = filled
    new = added(store, index, -matrix[0])
    assert index.nearest(-matrix[:1], 1)[0].image == new
    index.save(1, "another", matrix[0])
    assert [hit.owner for hit in index.nearest(matrix[:1], 20) if hit.image == 1] == ["another"]
    assert [(hit.image, hit.owner) for hit in index.one_for_each_owner(2)] == [(new, "someone"), (1, "another")]
    assert [hit.image for hit in index.latest(2)] == [1, new]
    upkeep.erase(store, "another", [1], every_study=True, before=1)
    assert 1 not in [hit.image for hit in index.nearest(matrix[:1], 20)]


def test_no_vector_is_on_the_disk_in_the_clear(filled, store):
    files = [path for path in store.folder.rglob("*") if path.is_file() and path.stat().st_size]
    assert {path.name.partition("-")[0] for path in files} == {"store.db", "key.fingerprint"}
    assert not any(filled[1][-1].astype("<f2").tobytes() in path.read_bytes() for path in files)


def test_a_transaction_that_is_rolled_back_leaves_no_ghost_and_hides_no_later_film(filled, store):
    index, matrix = filled
    with contextlib.suppress(ZeroDivisionError), store.transaction():
        added(store, index, -matrix[0], "ghost")
        index.nearest(-matrix[:1], 1)
        raise ZeroDivisionError
    later = added(store, index, -matrix[1], "later")
    assert "ghost" not in [hit.owner for hit in index.nearest(-matrix[:1], 20)]
    assert [(hit.image, hit.owner) for hit in index.nearest(-matrix[1:2], 1)] == [(later, "later")]
