"""While no study is waiting, bring the stored films up to the model in use. The store itself says what is left."""

import time
from collections.abc import Callable, Iterator
from functools import partial

from node.modelops.reanalysis import score_again
from node.records.records import Records
from node.support.logs import log
from storage.alerts import AlertState

Job = Callable[[], object]
REST_SECONDS = 3600
"""An audit that began under the old model may go on adding its films."""


class ReanalyseStage:
    def __init__(self, records: Records) -> None:
        self._records, self._store = records, records.store
        self._jobs: Iterator[Job] | None = None
        self._next_round = 0.0

    def step(self) -> bool:
        if time.monotonic() < self._next_round or self._store.studies.any_moving():
            return False
        # Taken first, so that a round which the store breaks off begins again.
        jobs, self._jobs = self._jobs or self._round(), None
        if (job := next(jobs, None)) is None:
            self._next_round = time.monotonic() + REST_SECONDS
            return False
        # Put back first, so that a film which fails is passed over.
        self._jobs = jobs
        job()
        return True

    def _round(self) -> Iterator[Job]:
        images, model = self._store.images, str(self._records.films.versions)
        stale = dict.fromkeys(images.not_of_model(model))
        if stale:
            log("rebuilding", films=len(stale), model=model)
        # Records with an open alert go first, so that a review need not wait for the networks.
        alerted = (images.get(alert.image) for alert in self._store.alerts.in_state(AlertState.OPEN) if stale)
        first = [each.id for image in alerted if image and image.patient for each in images.of_patient(image.patient)]
        for image_id in dict.fromkeys([*(each for each in first if each in stale), *stale]):
            yield partial(self._records.reanalyse, image_id)
        for image_id in self._store.scores.stale():
            yield partial(score_again, self._records, image_id)
        if stale:
            log("rebuilt", model=model)
