"""Weigh each film within its patient's record, and weigh the record again when it changes."""

import json
import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

from models.calibration.parameters import Calibration
from node.checks.context import DEFAULT_BUDGET, Context
from node.checks.duplicate import same_exposure
from node.checks.film import check_film
from node.checks.identity import check_identity
from node.checks.record import Entry, choose_priors, count_studies, in_order, latest_of_each_study
from node.domain.alerts import AlertKind
from node.domain.film import Film
from node.domain.result import Result, Verdict
from node.records.alerts import Alerts
from node.records.detectors import DetectorMonitor
from node.records.films import Films, result_of
from node.records.questions import SiteQuestions
from node.records.site_context import SiteContext
from node.support.errors import NodeError
from storage.alerts import AlertState, StoredAlert
from storage.images import Image, Origin
from storage.studies import State


class Records:
    """Whenever a film's result changes, its study is sent back to `analysing`, from where a new result follows."""

    def __init__(
        self,
        films: Films,
        calibration: Calibration,
        budget: float = DEFAULT_BUDGET,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self.films, self.store, self.calibration, self.clock = films, films.store, calibration, clock
        self.site, self.alerts = SiteContext(films, calibration, budget), Alerts(films)
        self.detectors, self.questions = DetectorMonitor(films), SiteQuestions(films)

    def file(self, image_id: int, again: bool = False) -> None:
        """Put a film into its record and check it, with whatever other films that affects.

        A film is checked anew only if its priors have changed, or if `again` says so.
        """
        with self.store.records_lock:
            self.store.images.give_arrival_order(image_id)
            image = self.store.images.get(image_id)
            if image is None or not self.films.holds(image):
                return
            record = self.films.record(image)
            entry = next(each for each in record if each.id == image_id)
            before = entry.result
            self._settle(record, [entry], {entry.id} if again else ())
            if entry.result is not before:
                self._reconsider(entry, record)

    def after_leaving(self, gone: Image) -> None:
        """Check again whatever rested on a film that has been removed, or filed under another patient."""
        with self.store.records_lock:
            record = self.films.record(gone)
            self._settle(
                record, record, {entry.id for entry in record if entry.result and entry.result.repeats == gone.id}
            )
            for image_id in {alert.image for alert in self.store.alerts.in_state(AlertState.OPEN)}:
                result = result_of(image) if (image := self.store.images.get(image_id)) else None
                if result and gone.id in result.others:
                    self.file(image_id, again=True)

    def review(self, number: int, state: AlertState, reviewer: str, note: str | None) -> list[StoredAlert]:
        """Confirm or dismiss an alert. A dismissed film counts as a prior again; a confirmed one never does."""
        with self.store.records_lock:
            parts = self.store.alerts.numbered(number)
            if not parts:
                raise NodeError(f"there is no alert {number}.\nRun `priorcheck alerts list` to see them.")
            standing = [part for part in parts if part.state not in (AlertState.WITHDRAWN, AlertState.CORRECTED)]
            if not standing:
                raise NodeError(f"alert {number} has been {parts[-1].state}, and needs no review.")
            # One transaction, so that a review is never on record without its effect.
            with self.store.transaction():
                for part in standing:
                    self.store.alerts.close(part, state, self.clock(), reviewer=reviewer, note=note, told=True)
                    self.detectors.note_review(part, state)
                for image_id in dict.fromkeys(part.image for part in standing if part.kind != AlertKind.READING):
                    self.file(image_id, again=True)
            return standing

    def _settle(self, record: Sequence[Entry], changed: Sequence[Entry], forced: Collection[int]) -> None:
        """Check those films whose priors may not be what they were, now that the `changed` ones are as they are."""
        for entry in record:
            if not any(_may_rest_on(entry, other) for other in changed):
                continue
            priors = choose_priors(entry, record)
            if entry.id in forced or entry.result is None or entry.result.compared != tuple(each.id for each in priors):
                self._check(entry, priors)

    def _reconsider(self, entry: Entry, record: Sequence[Entry]) -> None:
        """If `entry` agrees with accused films, either they were right after all, or the odd one out is another."""
        if entry.result is None or entry.result.repeats or entry.result.copy_of:
            return
        others = [
            each
            for each in record
            if not each.header.same_study(entry.header) and not each.header.conflict(entry.header)
        ]
        allies = [each for each in others if each.accused and not self._confirmed(each) and self._agree(entry, each)]
        group = [*allies, entry]
        if entry.result.identity.verdict != Verdict.MATCH:
            rest = [each for each in others if each.trusted]
            if not self._outweighs(group, rest, entry.result):
                return
            number = next(
                filter(None, (self.alerts.open_number(each.id, AlertKind.WRONG_PATIENT) for each in group)), None
            )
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
        one, two = self.films.film(entry.id), self.films.film(other.id)
        if one is None or two is None:
            return False
        matched = check_identity(one, [two], self.site.site()).verdict == Verdict.MATCH
        return matched and not same_exposure(one, two, self.calibration.thresholds.copies)

    def _confirmed(self, entry: Entry) -> bool:
        return self.alerts.reviewed(entry.id, AlertState.CONFIRMED)

    def _check(self, entry: Entry, priors: Sequence[Entry], appeal: bool = False, number: int | None = None) -> None:
        image = self.store.images.get(entry.id)
        # What the node fetched is not a new study: it is checked only once later films have outvoted it.
        if image is None or (image.origin == Origin.FETCHED and entry.result is None and not appeal):
            return
        # Later evidence does not overturn a reviewer.
        if (not entry.trusted and self._confirmed(entry)) or not (film := self.films.film(image)):
            return
        if appeal:
            entry.appeal = tuple(each.id for each in priors)
            priors = latest_of_each_study(in_order(priors))
        films = [prior for each in priors if (prior := self.films.film(each.id))]
        earlier = {each.id: each.result.findings if each.result else () for each in priors if each.precedes(entry)}
        context = replace(self._context(film, image), earlier=earlier)
        answers = self.questions.answers(film, wait=image.origin == Origin.AUDITED)
        result = check_film(film, films, context).model_copy(update={"answers": answers})
        identity = result.identity
        with self.store.transaction():
            if image.result is None and image.origin != Origin.FETCHED:
                self.detectors.see(film, result)
            entry.result = self.alerts.without_dismissed(film, self.detectors.with_fault(film, result))
            self.store.images.update(entry.id, result=entry.result.model_dump_json(), appeal=json.dumps(entry.appeal))
            self.alerts.enter(film, entry.result, self.clock(), image.origin == Origin.AUDITED, number)
            if identity.score is None or identity.similarity is None or entry.appeal:
                self.store.scores.delete(entry.id)
            else:
                self.store.scores.save(
                    entry.id, film.header.station, identity.score, identity.impostor_score, identity.similarity
                )
            if image.result and image.origin == Origin.FORWARDED:
                self.store.studies.reopen(image.study, State.ANALYSING)

    def _context(self, film: Film, image: Image) -> Context:
        study = self.store.studies.get(image.study) if image.origin == Origin.FORWARDED else None
        return self.site.context(film, image.rank or 0, priors_missing=bool(study and study.priors_error))


def _may_rest_on(entry: Entry, other: Entry) -> bool:
    return not entry.precedes(other) or other.id in entry.appeal or entry.header.same_study(other.header)
