"""Fit the identity regression again on a site's own films and its reviewers' verdicts."""

from dataclasses import dataclass, replace

import numpy as np

from models.calibration.fit_identity import cross_validated, fit_identity
from models.calibration.parameters import IdentityCalibration
from models.calibration.population import Population
from models.errors import ModelError
from node.checks.header import is_child
from node.checks.record import Entry
from node.domain.alerts import AlertKind
from node.domain.film import Film
from node.modelops.trials import Gallery, Trial, plant, tabulate
from node.records.records import Records
from storage.alerts import AlertState

FEWEST_FOLLOW_UPS, MOST_FILMS = 500, 10_000


@dataclass(frozen=True)
class SiteFit:
    """The losses are on the same trials; that of the new fit comes from patients left out of it."""

    identity: IdentityCalibration
    follow_ups: int
    confirmed: int
    dismissed: int
    loss_before: float
    loss_after: float


def fit_site(records: Records, fewest: int = FEWEST_FOLLOW_UPS) -> SiteFit:
    right, confirmed, dismissed = _gather(records)
    patients = {film.header.patient_id: film for film in reversed(right)}
    if (count := len(right) - len(patients)) < fewest:
        raise ModelError(
            f"the store holds {count} adult follow-ups, and a fit needs {fewest}.\n"
            "Fill it with `priorcheck audit --store`; until then the node adapts by itself."
        )
    population: Population = records.calibration.population.adapted(
        np.array([film.analysis.identity.vector for film in patients.values()])
    )
    thresholds = records.calibration.thresholds
    trials = tabulate([*plant(right, {}), *confirmed], Gallery(right, population), population, thresholds.opacity_label)
    trials = replace(trials, earlier=thresholds.identity)
    fitted = fit_identity(trials)
    before = trials.loss(thresholds.identity.score(trials.evidence))
    after = trials.loss(cross_validated(trials, fitted.imputer.method)(trials.evidence))
    return SiteFit(fitted, count, len(confirmed), dismissed, before, after)


def _gather(records: Records) -> tuple[list[Film], list[Trial], int]:
    """The rightly filed films, the confirmed misfiles, and how many of the former were once accused."""
    films, alerts, dismissed = records.films, records.alerts, 0
    right: list[Film] = []
    confirmed: list[Trial] = []
    # Leaving out the very films that scored worst would set the threshold too low.
    still_open = films.store.alerts.in_state(AlertState.OPEN)
    if waiting := {alert.number for alert in still_open if alert.kind == AlertKind.WRONG_PATIENT}:
        raise ModelError(f"{len(waiting)} wrong-patient alerts are still open.\nConfirm or dismiss them first.")

    def adult(entry_id: int) -> Film | None:
        film = records.reanalyse(entry_id)
        usable = film and not is_child(film, records.calibration)
        return replace(film, analysis=replace(film.analysis, png=b"")) if film and usable else None

    for patient in films.store.images.patients():
        record: list[Entry] = films.record(films.store.images.of_patient(patient)[0])
        studies = {}
        for entry in record:
            disputed = entry.header.conflict(record[-1].header)
            if not entry.result or entry.result.copy_of or disputed or not (film := adult(entry.id)):
                continue
            if entry.trusted:
                studies[entry.header.study_instance_uid] = film
                dismissed += AlertKind.WRONG_PATIENT in entry.result.dismissed
            elif alerts.reviewed(entry.id, AlertState.CONFIRMED) and (
                priors := list(filter(None, map(adult, entry.result.compared)))
            ):
                confirmed.append(Trial(film, priors, misfiled=True))
        right += studies.values()
        if len(right) >= MOST_FILMS:
            break
    return right, confirmed, dismissed
