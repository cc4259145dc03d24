"""Have the node try again now."""

from collections.abc import Sequence

from node.records.status import OUTAGE
from storage.images import Status
from storage.store import Store
from storage.studies import State, Study


def retry_now(store: Store, studies: Sequence[Study]) -> None:
    with store.transaction():
        for name in store.node_state.under(OUTAGE):
            store.node_state.set(OUTAGE + name, None)
        for study in studies:
            for image in store.images.of_study(study.uid):
                store.images.update(image.id, asked=False)
                if image.status == Status.UNREADABLE and image.spooled:
                    store.images.update(image.id, status=Status.RECEIVED.value, reason=None)
            # A result that was held back is made again, under today's settings.
            for result in store.results.of_study(study.uid):
                if not store.outbox.of_result(result.id):
                    store.results.drop_unoffered(result.id)
            store.outbox.hurry(study.uid)
            store.studies.update(study.uid, priors_attempts=0)
            store.studies.reopen(study.uid, State.RECEIVING)
