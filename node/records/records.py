"""Check each film within its patient's record, and check the record again when it changes."""

import json
import logging
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from models.calibration.parameters import Calibration
from node.checks.context import DEFAULT_BUDGET, Context
from node.checks.duplicate import same_exposure
from node.checks.film import check_film
from node.checks.identity import check_identity
from node.checks.record import Entry, choose_priors, count_studies, in_order, latest_of_each_study
from node.domain.alerts import IN_RESULTS, AlertKind
from node.domain.film import Film
from node.domain.result import Result, Verdict
from node.records.alert_groups import group_of
from node.records.alerts import Alerts
from node.records.detectors import DetectorMonitor
from node.records.films import Films, result_of
from node.records.questions import SiteQuestions
from node.records.site_context import SiteContext
from node.support.errors import NodeError
from node.support.logs import locate_error, log
from storage.alerts import AlertState
from storage.errors import StoreError
from storage.images import Image, Origin
from storage.studies import State

RETRY_SECONDS = 60


class Records:
    """Whenever a film's result changes, its study is sent back to `analysing`, from where a new result follows."""

    def __init__(
        self,
        films: Films,
        calibration: Calibration,
        budget: float = DEFAULT_BUDGET,
        reanalyse: Callable[[int], Film | None] | None = None,
    ) -> None:
        self.films, self.store, self.calibration = films, films.store, calibration
        self.reanalyse = reanalyse or films.current
        """Gives a film by its ID, after running whichever networks have changed since it was analysed."""
        self.site, self.alerts = SiteContext(films, calibration, budget), Alerts(films)
        self.detectors, self.questions = DetectorMonitor(films), SiteQuestions(films, self.reanalyse)

    @contextmanager
    def changing(self) -> Iterator[None]:
        """A transaction that changes records. The films that it affects are checked again once it has committed."""
        with self.store.records_lock:
            with self.store.transaction():
                yield
            if not self.store.in_transaction:
                self.recheck()

    def recheck(self) -> bool:
        """Check the films that reviews and corrections have affected. Returns whether there were any."""
        rechecks, worked = self.store.rechecks, False
        while rechecks.next_due(time.time()):
            with self.store.records_lock:
                if not (due := rechecks.next_due(time.time())) or not (image := self.store.images.get(due.image)):
                    continue
                worked = True
                try:
                    self._recheck(image, due.forced)
                except StoreError:
                    raise
                except Exception as error:  # noqa: BLE001 - it is tried again, and must not block other patients
                    log("not checked again", logging.ERROR, image=image.id, error=locate_error(error))
                    rechecks.postpone(image.id, time.time() + RETRY_SECONDS)
        return worked

    def file(self, image_id: int, again: bool = False) -> None:
        """Put a film into its record and check it, with whatever other films that affects.

        A film is checked anew only if its priors have changed, or if `again` says so.
        """
        with self.store.records_lock:
            self.store.images.join_record(image_id)
            image = self.store.images.get(image_id)
            if image is None or not image.is_film:
                return
            record = self.films.record(image)
            entry = next(each for each in record if each.id == image_id)
            before = entry.result
            self._settle(record, [entry], {entry.id} if again else ())
            if entry.result is not before:
                self._reconsider(entry, record)

    def note_leaving(self, gone: Image) -> None:
        """Within `changing`: a film has been removed or filed anew, so whatever rested on it is to be checked again."""
        for image in self.films.filed_with(gone):
            self.store.rechecks.add(image.id, forced=bool((result := result_of(image)) and result.repeats == gone.id))
        for image_id in self.store.images.referring_to(gone.id):
            self.store.rechecks.add(image_id, forced=True)

    def review(self, number: int, state: AlertState, reviewer: str, note: str | None) -> None:
        """Confirm or dismiss an alert. A dismissed film counts as a prior again; a confirmed one never does."""
        with self.changing():
            if not (group := group_of(self.store, number)):
                raise NodeError(f"there is no alert {number}.\nRun `priorcheck alerts list` to see them.")
            if not group.reviewable:
                raise NodeError(f"alert {number} has been {group.first.state}, and needs no review.")
            for part in group.parts:
                self.store.alerts.review(part.id, state, time.time(), reviewer, note)
                self.detectors.note_review(part, state)
                if part.kind in IN_RESULTS:
                    self.store.rechecks.add(part.image, forced=True)
            patients = (image.patient for image in map(self.store.images.get, group.images) if image)
            self.store.trail.add(time.time(), reviewer, f"{state} alert", str(number), *patients)

    def _recheck(self, image: Image, forced: bool) -> None:
        rechecks, done = self.store.rechecks, [image.id]
        if forced:
            self.file(image.id, again=True)
        else:
            record = self.films.record(image)
            waiting = [each for entry in record if (each := rechecks.get(entry.id))]
            self._settle(record, record, {each.image for each in waiting if each.forced})
            done += [each.image for each in waiting if not each.forced]
        with self.store.transaction():
            for image_id in done:
                rechecks.remove(image_id)

    def _settle(self, record: Sequence[Entry], changed: Sequence[Entry], forced: Collection[int]) -> None:
        """Check those films whose priors may not be what they were, now that the `changed` ones are as they are."""
        for entry in record:
            if not any(_may_rest_on(entry, other) for other in changed):
                continue
            priors = choose_priors(entry, record)
            if entry.id in forced or entry.result is None or entry.result.compared != tuple(each.id for each in priors):
                self._check(entry, priors)

    def _reconsider(self, entry: Entry, record: Sequence[Entry]) -> None:
        """If `entry` matches films that have an alert, those alerts are withdrawn or moved to other films."""
        if entry.result is None or entry.result.repeats or entry.result.copy_of:
            return
        others = [each for each in record if not each.header.same_study(entry.header)]
        others = [each for each in others if not each.header.conflict(entry.header)]
        allies = [each for each in others if each.accused and not self._confirmed(each) and self._agree(entry, each)]
        group = [*allies, entry]
        if entry.result.identity.verdict != Verdict.MATCH:
            rest = [each for each in others if each.trusted]
            if not self._outweighs(group, rest, entry.result):
                return
            numbers = (self.alerts.open_number(each.id, AlertKind.WRONG_PATIENT) for each in group)
            number = next(filter(None, numbers), None)
            for odd in rest:
                self._check(odd, group, appeal=True, number=number)
            for member in group:
                member.appeal = ()
            self._settle(record, record, {member.id for member in group})
        for member in group:
            if member.accused and allies:
                witnesses = {each.id: each for each in (*group, *choose_priors(member, record)) if each is not member}
                self._check(member, list(witnesses.values()), appeal=True)
        if allies:
            self._settle(record, group, ())

    def _outweighs(self, group: Sequence[Entry], rest: Sequence[Entry], newest: Result) -> bool:
        if not rest or any(self.alerts.reviewed(each.id, AlertState.DISMISSED) for each in rest):
            return False
        # One against one, the film that had already alerted for not fitting the header is the odd one.
        suspect = all(each.result and each.result.misfit and each.result.alert(AlertKind.HEADER) for each in rest)
        tie = count_studies(rest) == 1 and suspect and not newest.misfit and newest.identity.verdict == Verdict.MISMATCH
        return tie or count_studies(group) > count_studies(rest)

    def _agree(self, entry: Entry, other: Entry) -> bool:
        one, two = self.reanalyse(entry.id), self.reanalyse(other.id)
        if one is None or two is None:
            return False
        matched = check_identity(one, [two], self.site.without_films()).verdict == Verdict.MATCH
        return matched and not same_exposure(one, two, self.calibration.thresholds.copies)

    def _confirmed(self, entry: Entry) -> bool:
        return self.alerts.reviewed(entry.id, AlertState.CONFIRMED)

    def _check(self, entry: Entry, priors: Sequence[Entry], appeal: bool = False, number: int | None = None) -> None:
        assert not self.store.in_transaction, "a check is too slow to hold the write lock"
        image = self.store.images.get(entry.id)
        # What the node fetched is not a new study: it is checked only once later films have outvoted it.
        if image is None or (image.origin == Origin.FETCHED and entry.result is None and not appeal):
            return
        # Later evidence does not overturn a reviewer.
        if (not entry.trusted and self._confirmed(entry)) or not (film := self.reanalyse(image.id)):
            return
        if appeal:
            entry.appeal = tuple(each.id for each in priors)
            priors = latest_of_each_study(in_order(priors))
        films = [prior for each in priors if (prior := self.reanalyse(each.id))]
        earlier = {each.id: each.result.findings if each.result else () for each in priors if each.precedes(entry)}
        context = replace(self._context(film, image), earlier=earlier)
        answers = (entry.result.answers if entry.result else {}) | self.questions.answers(film)
        result = check_film(film, films, context).model_copy(update={"answers": answers})
        writes = self.detectors.observe(film, result) if image.result is None and image.origin != Origin.FETCHED else []
        with self.store.transaction():
            for write in writes:
                write()
            entry.result = self.alerts.without_dismissed(film, self.detectors.with_fault(film, result))
            self.store.images.save_result(entry.id, entry.result.model_dump_json(), json.dumps(entry.appeal))
            self.alerts.follow_result(film, entry.result, time.time(), image.origin == Origin.AUDITED, number)
            self.store.reports.mark_pending(film.header.patient_id)
            self.site.save_score(film, None if entry.appeal else result.identity)
            if image.result and image.origin == Origin.FORWARDED:
                self.store.studies.reopen(image.study, State.ANALYSING)

    def _context(self, film: Film, image: Image) -> Context:
        study = self.store.studies.get(image.study) if image.origin == Origin.FORWARDED else None
        return self.site.context(film, image.arrival_order or 0, priors_missing=bool(study and study.priors_error))


def _may_rest_on(entry: Entry, other: Entry) -> bool:
    return not entry.precedes(other) or other.id in entry.appeal or entry.header.same_study(other.header)
