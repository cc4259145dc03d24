"""Put an archive's films into the store, to be checked in date order."""

from collections.abc import Iterable

from models.inference.analysis import Analysis
from node.checks.record import Entry, in_order
from node.config.settings import PACS
from node.dicom.files.reader import Refusal
from node.domain.film import Header
from node.records.admission import admit
from node.records.records import Casebook
from storage.images import Origin


def enter(casebook: Casebook, header: Header | None, outcome: Analysis | Refusal) -> int:
    images = casebook.store.images
    kind = header.sop_class_uid if header else ""
    image = images.get(
        images.add(uid="", kind=kind, study="", origin=Origin.AUDITED, source=PACS, now=casebook.clock())
    )
    assert image is not None
    return admit(casebook, image, header, outcome)


def in_date_order(casebook: Casebook, ids: Iterable[int]) -> list[int]:
    """The films among `ids` that are still to be checked. Where dates cannot tell, the order of `ids` does."""
    images = (casebook.store.images.get(each) for each in dict.fromkeys(ids))
    entries = [
        Entry(image.id, casebook.shelf.header(image).model_copy(update={"filing": {}, "display": {}}), rank)
        for rank, image in enumerate(images)
        if image and casebook.shelf.holds(image) and image.result is None and image.origin != Origin.FORWARDED
    ]
    return [entry.id for entry in in_order(entries)]


def check(casebook: Casebook, image_id: int) -> None:
    # A prior that the node once fetched has not been checked, and the audit is asked to.
    casebook.store.images.update(image_id, origin=Origin.AUDITED.value)
    casebook.file(image_id)


def drop_others(casebook: Casebook, ids: Iterable[int]) -> None:
    """Files that have gone or changed since an interrupted audit must not count in the resumed one."""
    for image_id in set(casebook.store.images.ids()) - set(ids):
        if image := casebook.store.images.get(image_id):
            casebook.store.images.delete(image_id)
            if image.rank:
                casebook.after_leaving(image)
    casebook.surroundings.index.clear()
