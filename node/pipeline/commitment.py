"""Storage commitment, both ways."""

import json
import time

from pydicom import Dataset

from node.dicom.files.values import dataset_of, items, text
from node.pipeline.compose import finish
from node.pipeline.worker import backoff
from storage.store import Store

NO_SUCH_INSTANCE, RESOURCE_LIMITATION = 0x0112, 0x0213


def answer_request(store: Store, source: str, request: Dataset) -> None:
    """Refuse it for every image: the node deletes its full images, and a sender that trusted it would too."""
    failed = [
        dataset_of(
            ReferencedSOPClassUID=text(item, "ReferencedSOPClassUID"),
            ReferencedSOPInstanceUID=(uid := text(item, "ReferencedSOPInstanceUID")),
            FailureReason=RESOURCE_LIMITATION if store.images.with_uid(uid) else NO_SUCH_INSTANCE,
        )
        for item in items(request, "ReferencedSOPSequence")
    ]
    report = dataset_of(TransactionUID=text(request, "TransactionUID"), FailedSOPSequence=failed)
    store.outbox.add_message(source, time.time(), json.dumps(report.to_json_dict()))


def follow_report(store: Store, source: str, report: Dataset) -> None:
    """A result that the PACS commits to is sent; one that it does not is sent again."""
    committed = {text(item, "ReferencedSOPInstanceUID") for item in items(report, "ReferencedSOPSequence")}
    now = time.time()
    with store.transaction():
        for delivery in store.outbox.with_receipt(source, text(report, "TransactionUID")):
            if delivery.result and (result := store.results.get(delivery.result)):
                if result.uid in committed:
                    store.outbox.mark_sent(delivery.id, now)
                    finish(store, result.study)
                else:
                    error, due_at = f"{source} would not commit to storing it", now + backoff(delivery.attempts, 3600)
                    store.outbox.mark_uncommitted(delivery.id, error, due_at)
