"""Fit the gate on frontal films, a few laterals, and parts cut from chests."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.covariance import LedoitWolf
from sklearn.linear_model import LogisticRegression

from models.datasets.alterations import Random, crop, other_exposure, rewindow
from models.imaging.geometry import MIRROR
from models.imaging.pixels import Pixels
from models.inference.analyser import straighten
from models.inference.gate import Gate
from models.inference.networks import Networks
from models.inference.outputs import IdentityOutput
from models.inference.picture import Picture
from models.numeric import Floats

COPIES_OF_LATERALS = 320
# Bedside films from other hospitals lie well past the training hospital's own 99% point.
STRANGE, LIMIT = 1.2, 1.35


@dataclass(frozen=True)
class GateExamples:
    plain: list[IdentityOutput]
    altered: list[IdentityOutput]
    """Frontal films as other rooms would take them."""
    laterals: list[list[IdentityOutput]]
    """For each lateral: itself, then altered copies."""
    parts: list[IdentityOutput]


def gather(networks: Networks, frontal: Sequence[Pixels], laterals: Sequence[Pixels]) -> GateExamples:
    random = np.random.default_rng(0)

    def seen(images: Iterable[Pixels]) -> list[IdentityOutput]:
        return [film.identity for film in straighten(networks, [Picture.of(image) for image in images])]

    def lateral_copies(image: Pixels) -> Iterable[Pixels]:
        yield image
        for copy in range(COPIES_OF_LATERALS // len(laterals)):
            yield other_exposure(MIRROR.apply(image) if copy % 2 else image, random)

    return GateExamples(
        plain=seen(frontal),
        altered=seen(other_exposure(crop(image, random, random.uniform(0, 0.12)), random) for image in frontal[::5]),
        laterals=[seen(lateral_copies(image)) for image in laterals],
        parts=seen(_part(image, random) for image in frontal[1::10]),
    )


def fit_gate(examples: GateExamples) -> Gate:
    # The limit is read off films that the covariance has not seen.
    plain, altered = _features(examples.plain), _features(examples.altered)
    unseen = np.arange(len(plain)) % 5 == 0
    spread = LedoitWolf().fit(plain[~unseen])
    usual = float(np.quantile(np.sqrt(spread.mahalanobis(plain[unseen])), 0.99))
    frontal = np.vstack([plain, altered])
    laterals = [identity for copies in examples.laterals for identity in copies]
    kinds = [_regression(frontal, _features(others)) for others in (laterals, examples.parts)]
    # Every lateral is a copy of very few, so new ones score lower. Even odds for the two classes make up for that.
    kinds[0][-1] += np.log(len(frontal) / len(laterals))
    whitener = np.linalg.cholesky(spread.precision_).astype(np.float16).astype(np.float32)
    mean, limits = spread.location_.astype(np.float32), (usual, usual * STRANGE, usual * LIMIT)
    return Gate(mean, whitener, np.array(kinds, np.float32), *limits)


def _features(identities: Sequence[IdentityOutput]) -> Floats:
    return np.array([identity.features for identity in identities], float)


def _regression(frontal: Floats, others: Floats) -> Floats:
    truth = np.r_[np.zeros(len(frontal)), np.ones(len(others))]
    fitted = LogisticRegression(C=0.01, max_iter=1000).fit(np.vstack([frontal, others]), truth)
    return np.append(fitted.coef_[0], fitted.intercept_)


def _part(chest: Pixels, random: Random) -> Pixels:
    """An abdomen, a shoulder, a neck or a spine, as far as a chest film shows one."""
    top, bottom, left, right = [
        (random.uniform(0.62, 0.75), 1, random.uniform(0, 0.25), random.uniform(0.75, 1)),
        (0, random.uniform(0.35, 0.55), 0, random.uniform(0.35, 0.47)),
        (0, random.uniform(0.35, 0.55), random.uniform(0.53, 0.65), 1),
        (0, random.uniform(0.2, 0.28), random.uniform(0.25, 0.35), random.uniform(0.65, 0.75)),
        (random.uniform(0, 0.4), 1, random.uniform(0.36, 0.4), random.uniform(0.6, 0.64)),
    ][random.integers(5)]
    rows, columns = chest.shape
    return rewindow(chest[int(top * rows) : int(bottom * rows), int(left * columns) : int(right * columns)], random)
