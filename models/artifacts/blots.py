"""Blots: round spots that the station's model of its images does not expect."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from models.artifacts.marks import Frame, Greys, Kind, Mark
from models.artifacts.windows import SIDE, Windows
from models.imaging.geometry import Box
from models.imaging.pixels import Pixels

# For each long side to which the image is shrunk, how many spots are kept. A spot is some four pixels across there.
SCALES = {128: 20, 76: 14, 46: 8, 28: 4}
BLUR = 1.1
LEAST_SPOT = 2.0  # standard deviations
REACH = 1.1
FIELD = 0.43  # how far from the centre blots are looked for; markers and labels lie beyond
CLOSE_UP, ANGLES = 64, 16
# In pixels of a spot's scale: half the side of its close-up, and the centres and radii that are tried.
VIEW, SHIFTS = 5.0, (-0.8, -0.4, 0, 0.4, 0.8)
SMALL_RADII, RADII = (0.7, 1.0), (1.3, 1.7, 2.1, 2.6)
FAINTEST = 0.04  # of the grey range


@dataclass(frozen=True, eq=False)
class View:
    """A film's small copy, lying as the detector saw it, and the part of the stored image that it shows."""

    pixels: Pixels
    crop: Box
    frame: Frame

    @property
    def box(self) -> tuple[int, int, int, int]:
        return self.crop.in_pixels(self.frame.columns, self.frame.rows)

    def pixel(self, scale: int) -> float:
        """The size of a pixel at `scale`, in pixels of the stored image."""
        return max(self.frame.columns, self.frame.rows) / scale

    def at(self, scale: int) -> Greys:
        left, top, right, bottom = self.box
        size = [max(round(length / self.pixel(scale)), SIDE) for length in (right - left, bottom - top)]
        return cv2.resize(self.pixels, size, interpolation=cv2.INTER_AREA).astype(np.float32) / 255

    def close_up(self, x: float, y: float, half: float) -> Greys:
        """The square that reaches `half` from a point, both in pixels of the stored image."""
        left, top, right, bottom = self.box
        across, down = np.array(self.pixels.shape[::-1]) / (right - left, bottom - top)
        size = math.ceil(2 * half * across), math.ceil(2 * half * down)
        centre = (x - left) * across, (y - top) * down
        patch = cv2.getRectSubPix(self.pixels, size, (centre[0] - 0.5, centre[1] - 0.5)).astype(np.float32) / 255
        how = cv2.INTER_AREA if min(size) > CLOSE_UP else cv2.INTER_LINEAR
        return np.asarray(cv2.resize(patch, (CLOSE_UP, CLOSE_UP), interpolation=how))


def find_spots(view: View, windows: Windows) -> list[Mark]:
    """The places where a blot is likeliest. On a sound image they are vessels, ribs and electrodes."""
    left, top, right, bottom = view.box
    marks = []
    for scale, most in SCALES.items():
        spots = cv2.GaussianBlur(windows.unexpected(view.at(scale)), (0, 0), BLUR)
        spots = spots / (spots.std() + 1e-6)
        heights = np.abs(spots)
        rows, columns = np.nonzero((heights >= cv2.dilate(heights, np.ones((3, 3)))) & (heights > LEAST_SPOT))
        x = left + (columns + 0.5) * (right - left) / spots.shape[1]
        y = top + (rows + 0.5) * (bottom - top) / spots.shape[0]
        strengths = spots[rows, columns]
        inside = np.flatnonzero(np.hypot(x / view.frame.columns - 0.5, y / view.frame.rows - 0.5) < FIELD)
        marks += [
            Mark(Kind.BLOT, float(x[each]), float(y[each]), REACH * view.pixel(scale), float(strengths[each]), scale)
            for each in inside[np.argsort(-np.abs(strengths[inside]))[:most]]
        ]
    return marks


def is_blot(spot: Mark, places: Sequence[tuple[View, float, float]]) -> bool:
    """Whether the films, each at its own x and y, all show one solid spot with an edge all round.

    What chests have in common, such as the trachea, runs on in some direction and varies from patient to patient.
    """
    pixel = places[0][0].pixel(spot.scale)
    radii = np.array(SMALL_RADII * (spot.scale == max(SCALES)) + RADII)
    shifts = np.array(list(itertools.product(SHIFTS, SHIFTS)))
    close_ups = _close_ups(spot, places, 0, 0, VIEW * pixel)
    steps = _steps(np.median(close_ups, axis=0), shifts, radii)
    centre, radius = np.unravel_index(steps.min(axis=2).argmax(), steps.shape[:2])
    step, shift = steps[centre, radius], shifts[centre]
    # A slope adds to the step on one side what it takes from the other.
    height, across = step.mean(), step.reshape(2, -1).mean(axis=0)
    if height < FAINTEST or step.min() < 0.5 * height or across.min() < 0.62 * across.max():
        return False
    heights = [_steps(each, shift[None], radii[radius, None]).mean() for each in close_ups]
    # A black or white blot stands out by more or less on each film, but no anatomy is so strong and so round.
    stark = height > 0.2 and step.min() > 0.75 * height and across.min() > 0.8 * across.max()
    if np.quantile(heights, 0.2) < (0.3 if stark else 0.7) * height:
        return False
    # A marker may be a letter on a disc.
    inside = np.median(_close_ups(spot, places, shift[0] * pixel, shift[1] * pixel, radii[radius] * pixel), axis=0)
    signals = _rings(inside, np.zeros((1, 2)), np.linspace(0, 0.7, 8))[0]
    return bool(np.median(signals[-1]) - signals[:-2].min() < 0.3 * height)


def _close_ups(
    spot: Mark, places: Sequence[tuple[View, float, float]], right: float, down: float, half: float
) -> Greys:
    """With the spot bright, and all of one mean grey."""
    close_ups = np.array([view.close_up(x + right, y + down, half) for view, x, y in places])
    return np.asarray((close_ups - close_ups.mean(axis=(1, 2), keepdims=True)) * np.sign(spot.strength), np.float32)


def _steps(close_up: Greys, shifts: Greys, radii: Greys) -> Greys:
    """How much brighter it is inside a circle than outside, by centre, radius and angle."""
    smooth = np.asarray(cv2.GaussianBlur(close_up, (0, 0), 1), np.float32)
    inner, outer = (_rings(smooth, shifts / VIEW, share * radii / VIEW) for share in (0.6, 1.4))
    return np.asarray(np.subtract(inner, outer))


def _rings(close_up: Greys, centres: Greys, radii: Greys) -> Greys:
    """Greys by centre, radius and angle. Lengths are in halves of the close-up, from its middle."""
    points = (centres @ (1, 1j))[:, None, None] + radii[:, None] * np.exp(2j * np.pi * np.arange(ANGLES) / ANGLES)
    x, y = (
        ((each + 1) * CLOSE_UP - 1).astype(np.float32).reshape(-1, ANGLES) / 2 for each in (points.real, points.imag)
    )
    return np.asarray(cv2.remap(close_up, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE), np.float32).reshape(
        points.shape
    )
