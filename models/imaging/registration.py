"""Lay one film of a chest over another."""

import contextlib
from dataclasses import dataclass
from typing import Any, Protocol

import cv2
import numpy as np
from numpy.typing import NDArray

from models.imaging.anatomy import LEFT_LUNG, RIGHT_LUNG, thorax
from models.imaging.geometry import Box
from models.imaging.pixels import Pixels, squash
from models.numeric import Floats

COARSE, FINE = 96, 256
FURTHEST_REFINEMENT = 0.15
"""How far the greys may move a corner of the chest from where the anatomy put it, as a share of the picture."""


class Chest(Protocol):
    """An upright picture with its map of the lungs, such as an Analysis."""

    @property
    def png(self) -> bytes: ...
    @property
    def pixels(self) -> Pixels: ...
    @property
    def anatomy(self) -> Pixels: ...


@dataclass(frozen=True, eq=False)
class Registration:
    """An affine map from fractions of one upright picture to fractions of another."""

    matrix: Floats

    @property
    def inverse(self) -> "Registration":
        return Registration(np.linalg.inv(self.matrix))

    @property
    def halfway(self) -> "Registration":
        """Into a frame between the two pictures, which the inverse's `halfway` leads into as well."""
        return Registration((self.matrix + np.eye(3)) / 2)

    def place(self, box: Box) -> Box:
        """A tilt moves the box and does not make it any larger."""
        centre = self.matrix[:2] @ [(box.left + box.right) / 2, (box.top + box.bottom) / 2, 1]
        half = np.abs(self.matrix.diagonal()[:2]) * [box.right - box.left, box.bottom - box.top] / 2
        return Box(*(centre - half).tolist(), *(centre + half).tolist())

    def pull(self, image: NDArray[Any], border: int = cv2.BORDER_REPLICATE) -> NDArray[Any]:
        """A square copy of the second picture, as it lies on the first."""
        cells = _cells(len(image))
        matrix = (cells @ self.matrix @ np.linalg.inv(cells))[:2]
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(image, matrix, image.shape, flags=flags, borderMode=border)


def register(film: Chest, prior: Chest) -> Registration | None:
    """By the lungs' outer edges and tops, then by ribs and spine. None where a lung is hidden and those do not help."""
    # Each pair is fitted in one order, so that swapping the films gives exactly the inverse.
    if film.png > prior.png:
        backwards = register(prior, film)
        return backwards and backwards.inverse
    chests = thorax(film.anatomy), thorax(prior.anatomy)
    start = _frame(prior, chests[1]) @ np.linalg.inv(_frame(film, chests[0])) if chests[0] and chests[1] else np.eye(3)
    cells, corners = _cells(COARSE), np.array([[0.15, 0.85, 0.15, 0.85], [0.15, 0.15, 0.75, 0.75], [1, 1, 1, 1]])
    with contextlib.suppress(cv2.error):  # it did not converge
        now, before = (_structure(squash(each.pixels, COARSE), 8) for each in (film, prior))
        guess = (cells @ start @ np.linalg.inv(cells))[:2].astype(np.float32)
        stop = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 25, 1e-3
        agreement, fit = cv2.findTransformECC(now, before, guess, cv2.MOTION_AFFINE, stop)
        refined = np.linalg.inv(cells) @ np.vstack([fit, [0, 0, 1]]) @ cells
        if agreement > 0.4 and np.abs((refined - start) @ corners).max() < FURTHEST_REFINEMENT:
            return Registration(refined)
    return Registration(start) if all(chests) else None


def subtraction(film: Chest, prior: Chest) -> Pixels | None:
    """The film less the prior, in the film's shape: mid-grey where they agree, bright where the film is denser."""
    if not (registration := register(film, prior)):
        return None
    now, before = squash(film.pixels, FINE), registration.pull(squash(prior.pixels, FINE))
    shared = registration.pull(np.ones((FINE, FINE), np.float32), cv2.BORDER_CONSTANT)
    # Breath and posture move ribs and diaphragm. The flow is kept smooth, or it would explain a new opacity away.
    edges = [np.clip(128 + 50 * _structure(pixels, 6), 0, 255).astype(np.uint8) for pixels in (now, before)]
    flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM).calc(edges[0], edges[1], np.empty(0))
    across, down = cv2.split(cv2.GaussianBlur(flow, (0, 0), FINE / 32))
    rows, columns = np.indices((FINE, FINE), np.float32)
    moved = cv2.remap(before, columns + across, rows + down, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    chest = _chest(film) * shared
    if not (inside := chest > 0.5).any():
        return None
    # The two were exposed and processed differently, so the prior takes on the film's spread of greys.
    levels = np.linspace(0, 1, 7)
    matched = np.interp(moved, *(np.quantile(pixels[inside], levels) for pixels in (moved, now)))
    difference = cv2.GaussianBlur(now - matched, (0, 0), 1.2) * chest / max(float(now[inside].std()), 1)
    shown = np.clip(128 + 60 * difference, 0, 255).astype(np.uint8)
    return np.asarray(cv2.resize(shown, film.pixels.shape[::-1], interpolation=cv2.INTER_CUBIC), np.uint8)


def _frame(film: Chest, chest: Box) -> Floats:
    """From chest widths to fractions of the picture. The lungs' height is no guide: it changes with each breath."""
    width, (rows, columns) = chest.right - chest.left, film.pixels.shape
    return np.array([[width, 0, chest.left], [0, width * columns / rows, chest.top], [0, 0, 1]])


def _cells(side: int) -> Floats:
    """From fractions to the indices of pixels."""
    return np.array([[side, 0, -0.5], [0, side, -0.5], [0, 0, 1]])


def _structure(pixels: NDArray[Any], coarsest: float) -> Floats:
    """Edges, evened out so that neither the window nor one large opacity decides."""
    image = pixels.astype(np.float32)
    band = cv2.GaussianBlur(image, (0, 0), 0.8) - cv2.GaussianBlur(image, (0, 0), coarsest)
    return np.asarray(band / np.sqrt(cv2.GaussianBlur(band * band, (0, 0), coarsest) + 4), np.float32)


def _chest(film: Chest) -> Floats:
    """1 on and around the lungs, fading to 0 outside, where arms and labels would only distract."""
    anatomy = film.anatomy
    mask = np.zeros(anatomy.shape, np.float32)
    if (lungs := cv2.findNonZero(np.isin(anatomy, (RIGHT_LUNG, LEFT_LUNG)).astype(np.uint8))) is not None:
        hull = cv2.convexHull(lungs)
        # Mirrored too, since a lung that disease has hidden is where the change is.
        for points in (hull, hull * [-1, 1] + [anatomy.shape[1] - 1, 0]):
            cv2.fillConvexPoly(mask, points.astype(np.int32), 1)
    wider = cv2.dilate(mask, np.ones((9, 9), np.uint8))
    return np.asarray(cv2.resize(cv2.GaussianBlur(wider, (0, 0), 1.5), (FINE, FINE)), np.float32)
