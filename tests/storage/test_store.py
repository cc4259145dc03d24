import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from storage import upkeep
from storage.errors import StoreError
from storage.images import Origin
from storage.store import Store
from tests.support.needs import ROOT


def add(store, uid="1", now=0, **more):
    return store.images.add(uid=uid, sop_class="", study=uid, origin=Origin.FORWARDED, source="pacs", now=now, **more)


def spooled(store, content=b"pixels"):
    draft = store.spool.draft()
    draft.write(content)
    return draft.finish()


@pytest.mark.parametrize(
    ("harm", "message"),
    [
        (lambda folder: (folder / "key").unlink(), "key file .* is missing"),
        (lambda folder: (folder / "key").write_text("0" * 64), "is not the key of the store"),
        (lambda folder: (folder / "key").write_text("hello"), "is not a key file"),
        (lambda folder: (folder / "data/store.db").unlink(), "is missing or empty"),
        (lambda folder: (folder / "data/store.db").write_bytes(b""), "is missing or empty"),
    ],
)
def test_a_missing_or_wrong_key_or_database_never_gives_a_fresh_store(tmp_path, harm, message):
    Store(tmp_path / "data", tmp_path / "key").close()
    harm(tmp_path)
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    with pytest.raises(StoreError, match=message):
        Store(tmp_path / "data", tmp_path / "key")
    assert {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()} == before


def test_a_store_from_a_newer_version_is_refused(store, tmp_path):
    store.db.execute(
        "INSERT INTO _sqlite_migrations (migration_set, name, applied_at) VALUES ('priorcheck', '999_new', '')"
    )
    with pytest.raises(StoreError, match="written by a newer priorcheck"):
        Store(tmp_path / "data", tmp_path / "key")


def test_a_transaction_that_fails_leaves_nothing(store):
    def fail():
        with store.transaction():
            add(store)
            raise InterruptedError

    with pytest.raises(InterruptedError):
        fail()
    assert store.images.ids() == []


@given(st.lists(st.binary(max_size=200), min_size=1, max_size=5), st.integers(0))
def test_the_spool_returns_what_was_written_and_notices_any_change(store, parts, place):
    draft = store.spool.draft()
    for part in parts:
        draft.write(part)
    name = draft.finish()
    assert store.spool.read(name) == b"".join(parts)
    content = bytearray(draft.path.read_bytes())
    content[place % len(content)] ^= 1
    draft.path.write_bytes(content)
    with pytest.raises(StoreError, match="missing or damaged"):
        store.spool.read(name)


def test_only_files_that_were_never_acknowledged_are_swept(store):
    add(store, spooled=(kept := spooled(store)))
    spooled(store)
    upkeep.sweep_spool(store)
    upkeep.empty_spool(store)
    assert store.spool.names() == {kept}


def test_retention_spares_what_is_unfinished_or_awaits_review(store):
    images = {
        name: add(store, name, spooled=spooled(store)) for name in ("old", "sending", "alerted", "broken", "unread")
    }
    for name, image in images.items():
        store.studies.arrive(name, "", "", 0, "pacs")
        store.studies.move(store.studies.get(name), {"sending": "sending", "unread": "receiving"}.get(name, "done"))
        status = {"broken": "unreadable", "unread": "received"}.get(name, "analysed")
        store.db.execute("UPDATE images SET status = ? WHERE id = ?", status, image)
    store.alerts.open(images["alerted"], "header", "", "", 0, None, True)

    def left_after(days):
        upkeep.expire(store, days * upkeep.DAY, films=100, failed=30, skipped=30, trail=100, reports=30)
        upkeep.empty_spool(store)
        return {study.uid for study in store.studies.latest(10)}

    assert left_after(29) == set(images)
    assert left_after(31) == set(images) - {"broken"}
    assert left_after(101) == {"sending", "alerted", "unread"}
    assert len(store.spool.names()) == 2


def test_the_index_finds_the_nearest_and_follows_other_processes(store, tmp_path):
    vectors = np.random.default_rng(0).normal(size=(1500, 8))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    index = store.vector_index("identity_vectors", "v1")
    assert index.nearest(vectors[:1], 3) == []
    with Store(tmp_path / "data", tmp_path / "key") as other, other.transaction():
        for number, vector in enumerate(vectors):
            other.vector_index("identity_vectors", "v1" if number else "v0").save(
                add(other), f"owner {number // 2}", vector
            )
    expected = [number + 1 for number in np.argsort(-vectors @ vectors[0])[1:6]]
    assert [hit.image for hit in index.nearest(vectors[:1], 5)] == expected
    assert index.count_owners() == 750


@given(st.lists(st.tuples(st.sampled_from(["add", "analyse", "check", "skip", "finish", "delete"]), st.integers(1, 4))))
def test_tallies_follow_the_rows(store, steps):
    for step, number in steps:
        image = next(iter(store.images.with_uid(str(number))), None)
        if step == "add":
            store.images.add(uid=str(number), sop_class="", study="1", origin=Origin.FORWARDED, source="pacs", now=1)
            store.studies.arrive(str(number), "", "", 1, "pacs")
        elif step == "finish" and (study := store.studies.get(str(number))):
            store.studies.move(study, "done")
        elif image and step == "delete":
            store.images.delete(image.id)
            store.studies.drop_if_empty(str(number))
        elif image and step == "analyse":
            store.images.save_analysis(image.id, "v1", b"")
        elif image and step == "check":
            store.images.join_record(image.id)
            store.images.save_result(image.id, "{}", "[]")
        elif image:
            store.images.withdraw(image.id, "")
    assert store.db.tally("films") == store.db.value("SELECT count(*) FROM images WHERE status = 'analysed'")
    assert store.db.tally("checked") == store.db.value(
        "SELECT count(*) FROM images WHERE arrival_order AND result NOTNULL"
    )
    assert Counter(store.studies.counts()) == Counter(store.db.column("SELECT state FROM studies"))


def test_a_reader_neither_waits_for_a_transaction_nor_sees_it(store):
    add(store, "committed")
    with ThreadPoolExecutor(1) as other, store.transaction():
        add(store, "uncommitted")
        assert (other.submit(store.images.ids).result(timeout=5), store.images.ids()) == ([1], [1, 2])


def test_a_read_cannot_write_and_a_closed_store_says_so(store):
    with pytest.raises(StoreError, match="readonly"):
        store.db.column("DELETE FROM images RETURNING id")
    store.close()
    with pytest.raises(StoreError, match="closed"):
        store.images.ids()


def test_no_sql_is_written_outside_storage():
    statement = re.compile(r"\.db\b|\b(SELECT|DELETE|UPDATE|INSERT|REPLACE) .*\b(FROM|INTO|SET)\b")
    assert [path.name for path in (ROOT / "node").rglob("*.py") if statement.search(path.read_text())] == []
