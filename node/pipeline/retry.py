"""Have the node try again now."""

from collections.abc import Sequence

from node.records.status import OUTAGE
from storage.store import Store
from storage.studies import Study


def retry_now(store: Store, studies: Sequence[Study]) -> None:
    for name in store.node_state.under(OUTAGE):
        store.node_state.set(OUTAGE + name, None)
    for study in studies:
        with store.transaction():
            store.images.retry_study(study.uid)
            # A result that was held back is made again, under today's settings.
            for result in store.results.of_study(study.uid):
                if not store.outbox.of_result(result.id):
                    store.results.drop_unoffered(result.id)
            store.outbox.hurry(study.uid)
            store.studies.retry(study.uid)
