"""Deleting what is no longer needed, or may no longer be kept."""

import contextlib
from collections.abc import Sequence

from filelock import Timeout

from storage.locks import lock
from storage.store import Store
from storage.vectors import ERASURES

DAY = 86_400
FINISHED = "NOT EXISTS (SELECT 1 FROM studies WHERE studies.uid = study AND state NOT IN ('done', 'skipped', 'failed'))"
EMPTY_STUDY = "DELETE FROM studies WHERE uid = ?1 AND NOT EXISTS (SELECT 1 FROM images WHERE study = ?1)"
UNCLAIMED = "NOT EXISTS (SELECT 1 FROM alerts WHERE image = images.id AND state = 'open')"


def empty_spool(store: Store) -> None:
    """Delete the full images that are no longer needed. An unreadable one stays, for `retry`."""
    served = f"spooled IS NOT NULL AND (+status = 'skipped' OR (+status = 'analysed' AND {FINISHED}))"
    if store.db.value(f"SELECT 1 FROM images WHERE {served} LIMIT 1"):
        with store.transaction():
            store.db.execute(f"INSERT OR IGNORE INTO trash SELECT spooled FROM images WHERE {served}")
            store.db.execute(f"UPDATE images SET spooled = NULL WHERE {served}")
    # A backup holds this lock, so that the files which its snapshot names are still there.
    with contextlib.suppress(Timeout), lock(store.folder, "spool").acquire(timeout=0):
        if names := store.db.column("SELECT name FROM trash"):
            for name in names:
                store.spool.delete(name)
            with store.transaction():
                for name in names:
                    store.db.execute("DELETE FROM trash WHERE name = ?", name)


def sweep_spool(store: Store) -> None:
    """Delete files that have no row, and so were never acknowledged. Only while nothing is being received."""
    for name in store.spool.names() - set(store.db.column("SELECT spooled FROM images WHERE spooled IS NOT NULL")):
        store.spool.delete(name)


def expire(store: Store, now: float, films: float, failed: float, skipped: float, trail: float, reports: float) -> None:
    """Apply the retention periods, in days. Nothing is deleted while it is still being worked on, or awaits review."""
    for condition, days in (
        ("status = 'analysed'", films),
        ("status = 'unreadable'", failed),
        # What was fetched and skipped is remembered for as long as a film, so that it is not fetched again.
        ("status = 'skipped' AND origin != 'fetched'", skipped),
        ("status = 'skipped'", films),
    ):
        old = f"SELECT id FROM images WHERE {condition} AND received_at < ? AND {FINISHED} AND {UNCLAIMED} LIMIT 500"
        while True:
            with store.transaction():
                sql = f"DELETE FROM images WHERE id IN ({old}) RETURNING study"
                studies = store.db.returning(sql, now - days * DAY)
                for study in set(studies):
                    store.db.execute(EMPTY_STUDY, study)
            if not studies:
                break
    store.db.execute("DELETE FROM outbox WHERE result IS NULL AND state = 'sent' AND sent_at < ?", now - skipped * DAY)
    store.db.execute("DELETE FROM reports WHERE image IS NULL AND received_at < ?", now - reports * DAY)
    store.db.execute("DELETE FROM awaited WHERE until < ?", now)
    store.db.execute("DELETE FROM trail WHERE at < ?", now - trail * DAY)


def erase(store: Store, patient: str, images: Sequence[int], every_study: bool, before: float) -> None:
    """Delete the images, the patient's results and studies that go with them, and the patient's name in the trail."""
    sql = "DELETE FROM images WHERE id = ? RETURNING study"
    studies = {study for image in images for study in store.db.returning(sql, image)}
    if every_study:
        # A film that was re-filed has left a result behind under its former patient.
        filed = "SELECT study FROM results WHERE patient = ? AND created_at <= ?"
        studies.update(store.db.column(filed, patient, before))
        studies.update(store.db.column("SELECT uid FROM studies WHERE patient = ? AND last_at <= ?", patient, before))
    for study in studies:
        store.db.execute("DELETE FROM results WHERE study = ? AND patient = ?", study, patient)
        store.db.execute(EMPTY_STUDY, study)
        store.db.execute("UPDATE studies SET patient = '' WHERE uid = ? AND patient = ?", study, patient)
    store.db.execute("UPDATE trail SET patient = NULL, subject = '' WHERE patient = ? AND at <= ?", patient, before)
    store.node_state.set(ERASURES, (store.node_state.get(ERASURES) or 0) + 1)


def scrub(store: Store) -> None:
    """Leave nothing that was deleted in the spool or in the database's log."""
    empty_spool(store)
    store.db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
