"""Decode what has come in, and run the networks on all that is waiting at once."""

import logging
import time
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor

from models.inference.analysis import Analysis
from node.config.settings import Config
from node.dicom.files.decoder import LARGEST_FILM, Decoders
from node.dicom.files.reader import Contents, Refusal
from node.dicom.files.selection import FILM_CLASSES
from node.domain.film import Header
from node.records.admission import admit, note_arrival, sent_before
from node.records.analysing import BatchAnalyser, analyse
from node.records.records import Records
from node.support.logs import locate_error, log
from node.support.priority import lower_priority
from storage.errors import StoreError
from storage.images import Image, Origin, Status
from storage.studies import State, Study


class AnalyseStage:
    def __init__(self, config: Config, records: Records, analyser: BatchAnalyser, decoder: Decoders) -> None:
        self._config, self._records, self._store = config, records, records.store
        self._analyser, self._decoder = analyser, decoder
        self._keywords = sorted({keyword for rule in config.rules for keyword in rule.tags})
        self._pool = ThreadPoolExecutor(decoder.count, "decoding", lower_priority)
        self._ahead: dict[int, Future[Contents]] = {}

    def step(self) -> bool:
        size = self._analyser.batch
        # The next batch is decoded while the networks run on this one.
        waiting = self._store.images.unread(first=FILM_CLASSES, limit=2 * size)
        self._ahead = {each.id: self._ahead.get(each.id) or self._pool.submit(self._decode, each) for each in waiting}
        images = waiting[:size]
        routed = [self._route(image, self._ahead.pop(image.id).result()) for image in images]
        outcomes = self._analyse([contents for contents, _ in routed])
        for image, (contents, route), outcome in zip(images, routed, outcomes, strict=True):
            try:
                self._save(image, contents.header, outcome, route)
            except StoreError:
                raise
            except Exception as error:  # noqa: BLE001 - or this image would block all behind it
                self._save(image, None, _internal(error), route)
        finished = self._store.studies.all_read(time.time())
        for study in finished:
            self._conclude(study)
        return bool(images or finished)

    def _decode(self, image: Image) -> Contents:
        assert image.spooled is not None
        if self._store.spool.size(image.spooled) > LARGEST_FILM:
            status = "unreadable" if image.sop_class_uid in FILM_CLASSES[:2] else "skipped"
            return Contents(None, Refusal(status, f"it is over {LARGEST_FILM // 1_000_000} MB, which no chest film is"))  # type: ignore[arg-type]
        try:
            content = self._store.spool.read(image.spooled)
        except StoreError as error:
            return Contents(None, Refusal("unreadable", str(error)))
        return self._decoder.read(content, self._keywords)

    def _route(self, image: Image, contents: Contents) -> tuple[Contents, list[str]]:
        caller = self._config.all_peers.get(image.source, self._config.pacs).ae_title or ""
        rules = enumerate(self._config.rules, 1)
        fitting = ((number, rule) for number, rule in rules if rule.fits(caller, contents.tags))
        number, rule = next(fitting, (0, None))
        if rule and not rule.analyse and not isinstance(contents.image, Refusal):
            contents = Contents(contents.header, Refusal("skipped", f"rule {number} says not to analyse it"))
        return contents, rule.send_to if rule and rule.send_to is not None else [self._config.home_of(image.source)]

    def _analyse(self, batch: Sequence[Contents]) -> list[Analysis | Refusal]:
        try:
            return analyse(self._analyser, batch)
        except Exception as error:  # noqa: BLE001 - tried again one by one, so that only the film at fault fails
            return [_internal(error)] if len(batch) == 1 else [self._analyse([each])[0] for each in batch]

    def _save(self, image: Image, header: Header | None, outcome: Analysis | Refusal, route: list[str]) -> None:
        with self._store.records_lock:
            if self._store.images.get(image.id) is None:
                return  # its patient was forgotten meanwhile
            same = sent_before(self._records, header, outcome)
            with self._records.changing():
                admit(self._records, image, header, outcome, same, route)
                if image.origin == Origin.FORWARDED and header:
                    note_arrival(self._store, header, image.received_at, image.source)
        refusal = outcome if isinstance(outcome, Refusal) else None
        status = refusal.status if refusal else "analysed"
        level = {"skipped": logging.DEBUG, "unreadable": logging.WARNING, "analysed": logging.INFO}[status]
        log(status, level, image=image.id, origin=image.origin, reason=refusal and refusal.reason)

    def _conclude(self, study: Study) -> None:
        if not self._store.studies.drop_if_empty(study.uid):
            state, reason = outcome_of_images(self._store.images.of_study(study.uid))
            self._store.studies.move(study, state, reason=reason)


def outcome_of_images(images: Sequence[Image]) -> tuple[State, str | None]:
    """Where a study goes once all of its images are read, and what is to be said of those that were not analysed."""
    forwarded = [image for image in images if image.origin == Origin.FORWARDED]
    broken = [image for image in forwarded if image.status == Status.UNREADABLE]
    reason = f"{len(broken)} of {len(forwarded)} images unreadable: {broken[0].reason}" if broken else None
    if any(image.is_film for image in forwarded):
        return State.WAITING, reason
    if broken:
        return State.FAILED, reason
    return State.SKIPPED, forwarded[0].reason if forwarded else "its images have gone to another study"


def _internal(error: Exception) -> Refusal:
    return Refusal("unreadable", f"an internal error: {locate_error(error)}")
