"""Measure a film against its priors, for the identity regression."""

import math
from collections.abc import Sequence

import numpy as np

from models.calibration.parameters import Evidence
from models.calibration.population import Population
from models.numeric import Floats, probability, unit
from node.domain.film import Film


def gather_evidence(
    film: Film, priors: Sequence[Film], population: Population, opacity_label: int, nearest_other_lead: float
) -> Evidence:
    pairs = [facing(film, prior, population) for prior in priors]
    own = max(pairs, key=lambda pair: pair[0] @ pair[1])[0]
    together = unit(np.mean([theirs for _, theirs in pairs], axis=0))
    seen = [prior.analysis for prior in priors]
    offsets = [offset for prior in priors if not math.isnan(offset := age_offset(prior))]
    return Evidence(
        similarity=float(own @ together),
        best_similarity=max(float(mine @ theirs) for mine, theirs in pairs),
        prior_count=math.log(len(priors)),
        view_change=min(abs(probability(film.analysis.identity.ap) - probability(prior.identity.ap)) for prior in seen),
        unusual=film.analysis.distance,
        priors_unusual=min(prior.distance for prior in seen),
        crowding=population.crowding(own),
        priors_crowding=float(np.mean([population.crowding(theirs) for _, theirs in pairs])),
        opacity=float(
            max(
                film.analysis.detections.labels[opacity_label],
                min(prior.detections.labels[opacity_label] for prior in seen),
            )
        ),
        nearest_other_lead=max(nearest_other_lead - 0.1, 0),
        # The network is overconfident, so its log odds are squashed.
        sex_conflict=float(np.tanh(np.maximum(sex_conflict(film), 0) / 6)),
        age_conflict=abs(age_offset(film)),
        age_drift=abs(age_offset(film) - float(np.mean(offsets))) if offsets else math.nan,
        years_apart=_years_apart(film, priors),
    )


def facing(film: Film, other: Film, population: Population) -> tuple[Floats, Floats]:
    """The two films' centred vectors, each whichever way round agrees best where its side is in doubt."""
    mine, theirs = population.centre(film.analysis.vectors), population.centre(other.analysis.vectors)
    row, column = divmod(int((mine @ theirs.T).argmax()), len(theirs))
    return mine[row], theirs[column]


def similarity(film: Film, other: Film, population: Population) -> float:
    mine, theirs = facing(film, other, population)
    return float(mine @ theirs)


def sex_conflict(film: Film) -> float:
    """The picture's log odds against the header's sex."""
    return {"M": -film.analysis.identity.male, "F": film.analysis.identity.male, None: math.nan}[film.header.sex]


def view_conflict(film: Film) -> float:
    return {"AP": -film.analysis.identity.ap, "PA": film.analysis.identity.ap, None: math.nan}[film.header.view]


def age_offset(film: Film) -> float:
    """By how many years the picture looks older than the header says."""
    return math.nan if film.header.age is None else film.analysis.identity.age - film.header.age


def _years_apart(film: Film, priors: Sequence[Film]) -> float:
    own, gaps = film.header, []
    for header in (prior.header for prior in priors):
        if own.age is not None and header.age is not None:
            gaps.append(abs(own.age - header.age))
        elif own.acquired and header.acquired:
            gaps.append(abs(own.acquired - header.acquired).days / 365.25)
    return math.log1p(min(min(gaps), 15)) if gaps else math.nan
