"""Measures of how alike two films are. Each measure is larger for a closer pair."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import cv2
import numpy as np

from models.imaging.anatomy import thorax
from models.imaging.geometry import WHOLE, Box
from models.imaging.pixels import from_file, squash
from models.inference.analysis import Analysis
from models.numeric import Floats, unit

T = TypeVar("T")

GRID = 16
USUAL_THORAX = Box(0.14, 0.14, 0.86, 0.78)
"""Every film's regions are laid so that its lungs fill this box."""
KEYPOINTS, KEYPOINT_SIDE, KEYPOINT_REACH = 200, 256, 0.1
NEIGHBOURS, ONWARD = 8, 0.85
"""A walk over the graph goes from a film to one of its NEIGHBOURS with chance ONWARD, or else starts again."""
MONTH = 30


@dataclass(frozen=True, eq=False)
class Features:
    """A film as it is compared with others. Each part is worked out when it is first needed."""

    analysis: Analysis

    @cached_property
    def frame(self) -> tuple[Floats, Floats]:
        """The scale and the shift that take a point of the common frame to this film."""
        own, usual = np.array(thorax(self.analysis.anatomy) or USUAL_THORAX), np.array(USUAL_THORAX)
        scale = (own[2:] - own[:2]) / (usual[2:] - usual[:2])
        return scale, own[:2] - scale * usual[:2]

    @cached_property
    def cells(self) -> Floats:
        """The centre of each cell of the common frame on this film, as x and y."""
        scale, shift = self.frame
        steps = (np.arange(GRID) + 0.5) / GRID
        return np.asarray(np.stack(np.meshgrid(steps, steps), axis=-1) * scale + shift, np.float32)

    @cached_property
    def look(self) -> Floats:
        regions = self.analysis.visual.regions.astype(np.float32)
        x, y = np.moveaxis(self.cells * regions.shape[-1] - 0.5, -1, 0)
        return np.stack([cv2.remap(each, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE) for each in regions])

    @cached_property
    def findings(self) -> Floats:
        """For each class and cell, the score of the surest box that covers it."""
        boxes, scores = self.analysis.detections.boxes[:, None, None], self.analysis.detections.scores
        covered = np.asarray(((self.cells >= boxes[..., :2]) & (self.cells <= boxes[..., 2:])).all(axis=-1))
        return np.asarray((covered[:, None] * scores[..., None, None]).max(axis=0))

    @cached_property
    def keypoints(self) -> tuple[Floats, Floats]:
        """SIFT's: where each lies in the common frame, and its descriptor as a unit vector."""
        pixels = cv2.createCLAHE(2.0).apply(squash(from_file(self.analysis.png), KEYPOINT_SIDE))
        points, described = cv2.SIFT.create(KEYPOINTS).detectAndCompute(pixels, None)
        if not points:
            return np.zeros((0, 2)), np.zeros((0, 128))
        scale, shift = self.frame
        places = (np.array([point.pt for point in points]) / KEYPOINT_SIDE - shift) / scale
        return places.astype(np.float32), unit(np.sqrt(described))

    def cover(self, box: Box) -> Floats:
        """A weight for each cell: the share of `box` in it. A box beyond the frame falls in the nearest cells."""
        scale, shift = self.frame
        near, far = (np.reshape(box, (2, 2)) - shift) / scale * GRID
        near, far = near.clip(0, GRID - 0.5), far.clip(0.5, GRID)
        edges = np.arange(GRID)[:, None]
        across, down = (np.minimum(edges + 1, far) - np.maximum(edges, near)).clip(0).T
        return np.asarray(np.outer(down, across) / (down.sum() * across.sum()))


@dataclass(frozen=True, eq=False)
class Candidates:
    """A query and its candidates."""

    query: Features
    others: Sequence[Features]
    days: Floats
    """How far apart in time each is from the query. NaN for another patient's film, and infinite for an undated one."""
    region: Box | None = None

    def measure(self, name: str, metric: Floats) -> Floats:
        """One of `MEASURES`, for each candidate. `metric` maps semantic vectors into the learned space."""
        if name == "metric":
            return self.nearness(lambda each: each.analysis.detections.semantic @ metric)
        return _MEASURES[name](self)

    def nearness(self, of: Callable[[Features], Floats], weights: Floats | float = 1) -> Floats:
        gaps = (np.stack([of(each) for each in self.others]) - of(self.query)) ** 2 * weights
        return np.asarray(-np.sqrt(gaps.reshape(len(gaps), -1).sum(axis=1)))

    @property
    def cover(self) -> Floats:
        return self.query.cover(self.region or WHOLE)


def shortlist(films: Iterable[tuple[str, T]], own: str, with_own: bool, most: int) -> list[T]:
    """From owners and their films, most similar first: each other patient's first, and perhaps any of `own`."""
    seen, chosen = {own}, []
    for owner, film in films:
        if owner not in seen or (with_own and owner == own):
            seen.add(owner)
            chosen.append(film)
            if len(chosen) == most:
                break
    return chosen


def _keypoints(candidates: Candidates) -> Floats:
    """How well each of the query's keypoints is matched by one near the same place in the other film."""
    points, described = candidates.query.keypoints

    def matched(other: Features) -> Any:
        places, descriptors = other.keypoints
        apart = (points**2).sum(axis=1)[:, None] + (places**2).sum(axis=1) - 2 * points @ places.T
        similarities = (described @ descriptors.T) * (apart < KEYPOINT_REACH**2)
        return similarities.max(axis=1, initial=0).sum() / max(len(points), 1)

    return np.array([matched(other) for other in candidates.others])


def _diffusion(candidates: Candidates) -> Floats:
    """How much of a walk from the query, over the graph of the candidates' nearest neighbours, comes to each film."""
    vectors = np.stack([each.analysis.detections.semantic for each in (candidates.query, *candidates.others)])
    apart = (2 - 2 * vectors @ vectors.T).clip(0)
    np.fill_diagonal(apart, np.inf)
    reach = np.sort(apart, axis=1)[:, min(NEIGHBOURS, len(candidates.others)) - 1, None] + 1e-6
    links = np.exp(-apart / reach) * (apart <= reach)
    links += links.T
    strength = np.sqrt(links.sum(axis=1))
    spread = np.eye(len(links)) - ONWARD * links / np.outer(strength, strength)
    reached: Floats = np.linalg.solve(spread, np.eye(len(links))[0])
    return np.asarray(np.sqrt(reached[1:].clip(0)))


_MEASURES: dict[str, Callable[[Candidates], Floats]] = {
    "semantic": lambda candidates: candidates.nearness(lambda each: each.analysis.detections.semantic),
    "labels": lambda candidates: candidates.nearness(lambda each: each.analysis.detections.labels),
    "visual": lambda candidates: candidates.nearness(lambda each: each.analysis.visual.vector),
    "regional look": lambda candidates: candidates.nearness(lambda each: each.look, candidates.cover),
    "regional findings": lambda candidates: candidates.nearness(lambda each: each.findings, candidates.cover),
    "keypoints": _keypoints,
    "diffusion": _diffusion,
    "patient": lambda candidates: 1.0 - np.isnan(candidates.days),
    "time": lambda candidates: np.nan_to_num(MONTH / (MONTH + candidates.days)),
}
MEASURES = "metric", *_MEASURES
