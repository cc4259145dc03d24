"""From the detector's proposals to boxes."""

import numpy as np

from models.imaging.geometry import Box
from models.numeric import Floats

FAINTEST = 0.1


def overlap(these: Floats, those: Floats) -> Floats:
    """Intersection over union of each of `these` with each of `those`."""
    shared = _intersection(these, those)
    return np.asarray(shared / np.maximum(area(these)[:, None] + area(those) - shared, 1e-9))


def covered(these: Floats, those: Floats) -> Floats:
    """For each of `these` with each of `those`, the share of the smaller that lies in the other."""
    return np.asarray(_intersection(these, those) / np.maximum(np.minimum.outer(area(these), area(those)), 1e-9))


def area(boxes: Floats) -> Floats:
    return np.asarray((boxes[:, 2:] - boxes[:, :2]).prod(axis=1))


def _intersection(these: Floats, those: Floats) -> Floats:
    a, b = these[:, None], those[None]
    return np.asarray((np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2])).clip(0).prod(axis=-1))


def merge(boxes: Floats, scores: Floats) -> list[tuple[float, Box]]:
    """Best first, each box averaged with its close neighbours by score, and suppressing whatever it overlaps."""
    overlaps, covers, merged = overlap(boxes, boxes), covered(boxes, boxes), []
    free = (scores > FAINTEST) & (overlaps.diagonal() > 0.5)
    for best in np.argsort(-scores):
        if free[best]:
            mean = np.average(boxes, axis=0, weights=scores * (overlaps[best] > 0.5))
            merged.append((float(scores[best]), Box(*mean.clip(0, 1).tolist())))
            # Sharing most of the smaller box counts too, or one large box would be drawn round many small ones.
            free &= (overlaps[best] <= 0.2) & (covers[best] <= 0.7)
    return merged
