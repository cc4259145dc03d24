"""Put an archive's films into the store, to be checked in date order."""

from collections.abc import Iterable

from models.inference.analysis import Analysis
from node.checks.record import Entry, in_order
from node.config.settings import PACS
from node.dicom.files.reader import Refusal
from node.domain.film import Header
from node.records.admission import admit
from node.records.records import Records
from storage.images import Origin


def enter(records: Records, header: Header | None, outcome: Analysis | Refusal) -> int:
    images = records.store.images
    kind = header.sop_class_uid if header else ""
    image = images.get(images.add(uid="", kind=kind, study="", origin=Origin.AUDITED, source=PACS, now=records.clock()))
    assert image is not None
    return admit(records, image, header, outcome)


def in_date_order(records: Records, ids: Iterable[int]) -> list[int]:
    """The films among `ids` that are still to be checked. Where dates cannot tell, the order of `ids` does."""
    images = (records.store.images.get(each) for each in dict.fromkeys(ids))
    entries = [
        Entry(image.id, records.films.header(image).model_copy(update={"filing": {}, "display": {}}), arrival_order)
        for arrival_order, image in enumerate(images)
        if image and records.films.holds(image) and image.result is None and image.origin != Origin.FORWARDED
    ]
    return [entry.id for entry in in_order(entries)]


def check(records: Records, image_id: int) -> None:
    # A prior that the node once fetched has not been checked, and the audit is asked to.
    records.store.images.update(image_id, origin=Origin.AUDITED.value)
    records.file(image_id)


def drop_others(records: Records, ids: Iterable[int]) -> None:
    """Files that have gone or changed since an interrupted audit must not count in the resumed one."""
    for image_id in set(records.store.images.ids()) - set(ids):
        if image := records.store.images.get(image_id):
            records.store.images.delete(image_id)
            if image.rank:
                records.after_leaving(image)
    records.site.index.clear()
