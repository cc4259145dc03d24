"""Store the outcome of reading each file, and apply corrections to records."""

import json
import time
from collections.abc import Sequence

from models.inference.analysis import Analysis
from node.checks.duplicate import same_exposure
from node.dicom.files.reader import Refusal
from node.domain.film import Film, Header
from node.records.records import Records
from node.records.reports import keep_reports
from storage.alerts import AlertState
from storage.images import Image, Origin, Status
from storage.store import Store
from storage.studies import State

REJECTED = Refusal("skipped", "a rejection note has withdrawn it")


def sent_before(records: Records, header: Header | None, outcome: Analysis | Refusal) -> Image | None:
    """The stored film that this is another delivery of. It may compare pixels, so it comes before the transaction."""
    if header is None or isinstance(outcome, Refusal):
        return None
    film, limits = Film(0, header, outcome), records.calibration.thresholds.copies
    # A UID that clashes by accident, on another exposure, is another film.
    stored = ((each, records.reanalyse(each.id)) for each in records.store.images.with_uid(header.sop_instance_uid))
    return next((each for each, old in stored if old and same_exposure(film, old, limits)), None)


def admit(
    records: Records,
    image: Image,
    header: Header | None,
    outcome: Analysis | Refusal,
    same: Image | None,
    route: Sequence[str],
) -> int:
    """Within `changing`. `same` is what `sent_before` gave. Returns the ID under which the image is kept."""
    films, images = records.films, records.store.images
    if isinstance(outcome, Refusal):
        reject(records, outcome.rejects)
        keep_reports(records.store, filter(None, [outcome.report]), Origin(image.origin), image.received_at)
    if header and images.is_rejected(header.sop_instance_uid):
        outcome = REJECTED
    if isinstance(outcome, Refusal):
        refuse(films.store, image.id, image.origin, header or image.uid, outcome)
        return image.id
    assert header is not None
    _drop_earlier_refusals(records.store, header.sop_instance_uid, image.id, image.origin)
    if same and image.origin != Origin.FORWARDED:
        # An export may be older than what the store knows, so it corrects nothing.
        if same.patient == header.patient_key:
            images.delete(image.id)
            return same.id
        same = None
    kept = same or image
    save_header(records.store, kept.id, header)
    films.save_analysis(kept.id, header.patient_key, outcome)
    if image.origin == Origin.FORWARDED:
        images.mark_forwarded(kept.id, image.source, json.dumps(list(route)))
    elif image.origin == Origin.FETCHED:
        images.mark_archived(kept.id)
        images.join_record(kept.id)
    if same:
        images.delete(image.id)
        if same.header != header.model_dump_json():
            _after_correction(records, same, header)
    return kept.id


def refuse(store: Store, image: int, origin: str, named: Header | str, refusal: Refusal) -> None:
    """Note that an object is no film. It is `named` by its header, or by its UID if none could be read."""
    _drop_earlier_refusals(store, named if isinstance(named, str) else named.sop_instance_uid, image, origin)
    store.images.save_refusal(image, Status(refusal.status), refusal.reason)
    if isinstance(named, Header):
        save_header(store, image, named)


def _drop_earlier_refusals(store: Store, uid: str, image: int, origin: str) -> None:
    """The note that an instance was skipped or unreadable makes way when it comes again."""
    for each in store.images.with_uid(uid) if uid else ():
        refused = each.status in (Status.SKIPPED, Status.UNREADABLE)
        if refused and each.id != image and Origin.AUDITED not in (each.origin, origin):
            store.images.delete(each.id)


def refile(records: Records, image: Image, header: Header) -> None:
    """The PACS now has the film under the patient in `header`."""
    with records.changing():
        if (now := records.store.images.get(image.id)) and now.is_film:
            save_header(records.store, image.id, header)
            records.films.save_owner(image.id, header)
            _after_correction(records, image, header)


def withdraw(records: Records, image: Image, reason: str) -> None:
    """The film is nobody's prior any more, and its pixels and vectors go."""
    store = records.store
    with records.changing():
        records.alerts.close_on_refiling(image.id, time.time())
        store.images.withdraw(image.id, reason)
        store.studies.reopen(image.study, State.ANALYSING)
        records.note_leaving(image)


def reject(records: Records, uids: Sequence[str]) -> None:
    """Follow a rejection note, which may come before the instances that it names."""
    for uid in uids:
        records.store.images.reject(uid)
        for image in records.store.images.with_uid(uid):
            if image.is_film:
                withdraw(records, image, REJECTED.reason)


def _after_correction(records: Records, before: Image, header: Header) -> None:
    store, old = records.store, Header.model_validate_json(before.header or "")
    moved = (old.patient_id, old.issuer) != (header.patient_id, header.issuer)
    if moved:
        records.alerts.close_on_refiling(before.id, time.time())
        store.images.leave_record(before.id)
    elif not records.alerts.reviewed(before.id, AlertState.CONFIRMED):
        store.images.clear_result(before.id)
    if before.origin == Origin.FORWARDED:
        store.studies.reopen(before.study, State.WAITING)
        note_arrival(store, header, before.received_at, before.source)
    records.note_leaving(before)
    if before.origin != Origin.FORWARDED and before.arrival_order:
        store.rechecks.add(before.id, forced=True)


def note_arrival(store: Store, header: Header, now: float, source: str, due_at: float = 0) -> None:
    store.studies.arrive(header.study_instance_uid, header.accession_number, header.patient_id, now, source, due_at)


def save_header(store: Store, image: int, header: Header) -> None:
    names = header.sop_instance_uid, header.study_instance_uid, header.patient_key
    store.images.save_header(image, *names, header.model_dump_json())
