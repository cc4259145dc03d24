"""Decode and analyse an audit's images. The store notes each, so that a resumed audit skips it."""

import itertools
import threading
from collections.abc import Iterator, Sequence

from models.threads import ahead
from node.audit.sources import Item
from node.dicom.files.decoder import Decoders
from node.dicom.files.reader import Contents, Refusal
from node.domain.film import Header
from node.records.analysing import BatchAnalyser, analyse
from node.records.importing import enter
from node.records.records import Records
from node.support.errors import PeerError, PeerUnavailable
from storage.images import Status

# So many refusals in a row are the PACS's policy, not one image's fault.
MOST_REFUSALS = 5


def read_items(
    records: Records, analyser: BatchAnalyser, decoder: Decoders, items: Sequence[Item]
) -> Iterator[tuple[Item, int]]:
    """Each item with the ID of its image. Decoding, the networks and the store each work on a batch at once."""
    images, unread, refusals = records.store.images, [], 0
    for item in items:
        image = (known := images.of_file(item.key, item.stamp)) and images.get(known)
        if image and (image.is_film or image.status == Status.SKIPPED):
            yield item, image.id
        else:
            unread.append(item)

    loading = threading.Lock()

    def decode(item: Item) -> Contents:
        nonlocal refusals
        try:
            with loading:  # a PACS is asked on one association
                source, refusals = item.load(), 0
        except PeerError as error:
            refusals += 1
            if isinstance(error, PeerUnavailable) or refusals >= MOST_REFUSALS:
                raise
            return Contents(Header(sop_instance_uid=item.key.removeprefix("pacs:")), Refusal("unreadable", str(error)))
        return decoder.read(source)

    decoded = ahead(decode, unread, decoder.count, lambda: 2 * analyser.batch)
    batches = iter(lambda: list(itertools.islice(decoded, analyser.batch)), [])
    for batch, outcomes in ahead(lambda batch: analyse(analyser, [each for _, each in batch]), batches, 1, lambda: 1):
        for (item, contents), outcome in zip(batch, outcomes, strict=True):
            yield item, enter(records, contents.header, outcome, (item.key, item.stamp))
