"""Put an archive's films into the store, to be checked in date order."""

import time
from collections.abc import Iterable

from models.inference.analysis import Analysis
from node.checks.record import Entry, in_order
from node.config.settings import PACS
from node.dicom.files.reader import Refusal
from node.domain.film import Header
from node.records.admission import admit, sent_before
from node.records.records import Records
from storage.images import Origin


def enter(
    records: Records, header: Header | None, outcome: Analysis | Refusal, file: tuple[str, str] | None = None
) -> int:
    """Returns the image's ID. `file` is the key and stamp by which a resumed audit knows that it has been read."""
    images, sop_class = records.store.images, header.sop_class_uid if header else ""
    with records.store.records_lock:
        same = sent_before(records, header, outcome)
        with records.changing():
            added = images.get(images.add("", sop_class, "", Origin.AUDITED, PACS, time.time()))
            assert added is not None
            kept = admit(records, added, header, outcome, same, [])
            if file:
                images.note_file(*file, kept)
    return kept


def in_date_order(records: Records, ids: Iterable[int]) -> list[int]:
    """The films among `ids` that are still to be checked. Where dates cannot tell, the order of `ids` does."""
    images = (records.store.images.get(each) for each in dict.fromkeys(ids))
    entries = [
        Entry(image.id, records.films.header(image).model_copy(update={"filing": {}, "display": {}}), arrival_order)
        for arrival_order, image in enumerate(images)
        if image and image.is_film and image.result is None and image.origin != Origin.FORWARDED
    ]
    return [entry.id for entry in in_order(entries)]


def check(records: Records, image_id: int) -> None:
    # A prior that the node once fetched has not been checked, and the audit is asked to.
    records.store.images.mark_audited(image_id)
    records.questions.fit_heads()
    records.file(image_id)


def drop_others(records: Records, ids: Iterable[int]) -> None:
    """Files that have gone or changed since an interrupted audit must not count in the resumed one."""
    for image_id in set(records.store.images.ids()) - set(ids):
        if image := records.store.images.get(image_id):
            with records.changing():
                records.store.images.delete(image_id)
                if image.arrival_order:
                    records.note_leaving(image)
    records.site.index.clear()
