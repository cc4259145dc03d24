"""Write down what a file turned out to be, and follow the corrections that are made to records."""

import json
from collections.abc import Sequence

from models.inference.analysis import Analysis
from node.checks.duplicate import same_exposure
from node.dicom.files.reader import Refusal
from node.domain.film import Film, Header
from node.records.records import Records
from storage.alerts import AlertState
from storage.images import Image, Origin, Status
from storage.store import Store
from storage.studies import State

REJECTED = Refusal("skipped", "a rejection note has withdrawn it")


def admit(
    records: Records, image: Image, header: Header | None, outcome: Analysis | Refusal, route: Sequence[str] = ()
) -> int:
    """Returns the ID under which the image is kept, which is an earlier one if the same instance has come again."""
    store = records.store
    if header and store.images.is_rejected(header.sop_instance_uid):
        outcome = REJECTED
    facts = {} if header is None else _columns(header)
    with store.records_lock, store.transaction():
        uid = header.sop_instance_uid if header else image.uid
        earlier = _replace_earlier(store, uid, image.id, image.origin)
        if isinstance(outcome, Refusal) or header is None:
            assert isinstance(outcome, Refusal)
            store.images.update(image.id, status=outcome.status, reason=outcome.reason, **facts)
            return image.id
        film = Film(image.id, header, outcome)
        # A UID that clashes by accident, on another exposure, is another film.
        limits = records.calibration.thresholds.copies
        same = next(
            (each for each in earlier if (old := records.films.film(each)) and same_exposure(film, old, limits)), None
        )
        if same and image.origin != Origin.FORWARDED:
            # An export may be older than what the store knows, so it corrects nothing.
            if same.patient == header.patient_key:
                store.images.delete(image.id)
                return same.id
            same = None
        kept = same or image
        store.images.update(kept.id, status=Status.ANALYSED.value, reason=None, model=records.films.model, **facts)
        store.images.save_analysis(kept.id, outcome.to_bytes())
        records.site.save(kept.id, header.patient_key, outcome)
        if image.origin == Origin.FORWARDED:
            store.images.update(kept.id, origin=image.origin, source=image.source, route=json.dumps(list(route)))
        elif image.origin == Origin.FETCHED:
            store.images.update(kept.id, archived=True)
            store.images.give_arrival_order(kept.id)
        if same:
            store.images.delete(image.id)
            if same.header != facts["header"]:
                _after_correction(records, same, header)
        return kept.id


def skip_unread(store: Store, image: int, origin: Origin, header: Header, reason: str) -> None:
    _replace_earlier(store, header.sop_instance_uid, image, origin)
    store.images.update(image, status=Status.SKIPPED.value, reason=reason, **_columns(header))


def _replace_earlier(store: Store, uid: str, image: int, origin: str) -> list[Image]:
    """The same instance as it came before. A note that it was skipped or unreadable makes way for the new one."""
    earlier = [
        each for each in store.images.with_uid(uid) if uid and each.id != image and each.status != Status.RECEIVED
    ]
    for each in earlier:
        if each.status != Status.ANALYSED and Origin.AUDITED not in (each.origin, origin):
            store.images.delete(each.id)
    return earlier


def refile(records: Records, image: Image, header: Header) -> None:
    """The PACS now has the film under the patient in `header`."""
    with records.store.records_lock, records.store.transaction():
        if film := records.films.film(image):
            records.store.images.update(image.id, **_columns(header))
            records.site.save(image.id, header.patient_key, film.analysis)
            _after_correction(records, image, header)


def withdraw(records: Records, image: Image, reason: str) -> None:
    """The film is nobody's prior any more, and its pixels and vectors go."""
    store = records.store
    with store.records_lock, store.transaction():
        records.alerts.close_on_refiling(image.id, records.clock())
        store.images.update(image.id, status=Status.SKIPPED.value, reason=reason, result=None, rank=None)
        store.images.delete_analysis(image.id)
        store.studies.reopen(image.study, State.ANALYSING)
        records.after_leaving(image)


def reject(records: Records, uids: Sequence[str]) -> None:
    """Follow a rejection note, which may come before the instances that it names."""
    for uid in uids:
        records.store.images.reject(uid)
        for image in records.store.images.with_uid(uid):
            if image.status == Status.ANALYSED:
                withdraw(records, image, REJECTED.reason)


def _after_correction(records: Records, before: Image, header: Header) -> None:
    store, old = records.store, Header.model_validate_json(before.header or "")
    moved = (old.patient_id, old.issuer) != (header.patient_id, header.issuer)
    if moved:
        records.alerts.close_on_refiling(before.id, records.clock())
    if moved or not records.alerts.reviewed(before.id, AlertState.CONFIRMED):
        store.images.update(before.id, result=None, appeal=None, **({"rank": None, "asked": False} if moved else {}))
    if before.origin == Origin.FORWARDED:
        store.studies.reopen(before.study, State.WAITING)
        store.studies.arrive(
            header.study_instance_uid, header.accession_number, header.patient_id, before.received_at, before.source
        )
    records.after_leaving(before)
    if before.origin != Origin.FORWARDED and before.rank:
        records.file(before.id)


def _columns(header: Header) -> dict[str, str | None]:
    return {
        "uid": header.sop_instance_uid,
        "study": header.study_instance_uid,
        "patient": header.patient_key,
        "header": header.model_dump_json(),
    }
