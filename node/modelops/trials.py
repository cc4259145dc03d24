"""Trials for the identity regression: every true follow-up, and other patients' films planted in its place."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from models.calibration.fit_identity import Trials
from models.calibration.parameters import Evidence, NearestOtherCalibration
from models.calibration.population import Population, lead, nearest_owners
from node.checks.evidence import gather_evidence
from node.checks.record import MOST_PRIORS
from node.domain.film import Film
from node.modelops.samples import histories_of, look_alike_on_paper, refiled

PLANTED = 6
STRANGERS_NAMED, STRANGERS_SURE = 0.02, 0.005


@dataclass(frozen=True)
class Trial:
    film: Film
    priors: Sequence[Film]
    misfiled: bool
    natural: bool = True
    absent: str | None = None
    """A patient whose films are left out of the store, as when a misfiled film is its owner's first."""


class Gallery:
    """The store in which a trial's film looks for another patient."""

    def __init__(self, films: Sequence[Film], population: Population) -> None:
        self._population = population
        self._vectors = population.centre(np.array([film.analysis.identity.vector for film in films]))
        self._owners = np.array([film.header.patient_id for film in films])
        self._pictures = np.array([id(film.analysis) for film in films])
        nearest = [self._search(film, None) for film in films[:: max(len(films) // 3000, 1)]]
        self._usual = float(np.median([background or 0 for _, background in nearest]))
        leads = [lead(*found, self._usual) for found in nearest]
        named, sure = np.quantile(leads, [1 - STRANGERS_NAMED, 1 - STRANGERS_SURE])
        self.calibration = NearestOtherCalibration(background=self._usual, named=named, sure=sure)

    def lead(self, film: Film, absent: str | None) -> float:
        return lead(*self._search(film, absent), self._usual)

    def _search(self, film: Film, absent: str | None) -> tuple[float, float | None]:
        others = ~np.isin(self._owners, [film.header.patient_id, absent or ""]) & (self._pictures != id(film.analysis))
        similarities = (self._vectors @ self._population.centre(film.analysis.identity.vector))[others]
        order, background = nearest_owners(self._owners[others], similarities)
        return float(similarities[order[0]]), background


def plant(films: Sequence[Film], altered: Mapping[int, Film]) -> Iterator[Trial]:
    """`films` are rightly filed and in order. `altered` holds, by ID, the same as another room takes them."""
    random = np.random.default_rng(0)
    histories = [history for history in histories_of(films) if len(history) > 1]
    # Patients who come back are sicker. Only their films are planted, so that sickness does not predict the answer.
    donors = [film for history in histories for film in history]

    def donor_for(slot: Film, hard: bool) -> Film:
        drawn = (donors[index] for index in random.integers(len(donors), size=200))
        others: list[Film] = [film for film in drawn if film.header.patient_id != slot.header.patient_id]
        return next((film for film in others if not hard or look_alike_on_paper(film, slot)), others[0])

    for history in [*histories, *(forwards[::-1] for forwards in histories)]:
        for place, slot in enumerate(history[1:], 1):
            priors = history[max(place - MOST_PRIORS, 0) : place]
            yield Trial(slot, priors, misfiled=False)
            for number in range(PLANTED):
                donor = donor_for(slot, hard=number < 2)
                yield Trial(refiled(donor, slot), priors, True, absent=donor.header.patient_id if number % 2 else None)
            if slot.id in altered:
                priors = [altered.get(prior.id, prior) for prior in priors] if random.random() < 0.5 else priors
                yield Trial(altered[slot.id], priors, misfiled=False, natural=False)
                for number in range(PLANTED):
                    if stand_in := altered.get(donor_for(slot, hard=number < 2).id):
                        yield Trial(refiled(stand_in, slot), priors, True, False, stand_in.header.patient_id)


def tabulate(trials: Sequence[Trial], gallery: Gallery, population: Population, opacity_label: int) -> Trials:
    column = Evidence._fields.index
    return Trials(
        names=list(Evidence._fields),
        evidence=np.array(
            [
                gather_evidence(each.film, each.priors, population, opacity_label, gallery.lead(each.film, each.absent))
                for each in trials
            ]
        ),
        misfiled=np.array([each.misfiled for each in trials]),
        natural=np.array([each.natural for each in trials]),
        patient=np.array([each.film.header.patient_id for each in trials]),
        absences=[[column("sex_conflict")], [column("age_conflict"), column("age_drift")], [column("years_apart")]],
    )
