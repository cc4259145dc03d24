"""Seeded changes to real films, to fit and to measure on."""

import cv2
import numpy as np

from models.imaging.geometry import MIRROR, Pose
from models.imaging.pixels import Pixels, from_file

Random = np.random.Generator


def rewindow(pixels: Pixels, random: Random) -> Pixels:
    low, high = random.uniform(-0.05, 0.12), random.uniform(0.88, 1.05)
    greys = np.clip((np.arange(256) / 255 - low) / (high - low), 0, 1) ** np.exp(random.uniform(-0.45, 0.45))
    return np.asarray(np.rint(greys * 255).astype(np.uint8)[pixels])


def reencode(pixels: Pixels, random: Random) -> Pixels:
    quality = int(random.integers(50, 91))
    return from_file(cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes())


def resize(pixels: Pixels, random: Random) -> Pixels:
    scale = max(np.exp(random.uniform(-0.7, 0.7)), 160 / min(pixels.shape))
    how = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
    return np.asarray(cv2.resize(pixels, None, fx=scale, fy=scale, interpolation=how), np.uint8)


def crop(pixels: Pixels, random: Random, share: float = 0.1) -> Pixels:
    """Cut `share` of the width and of the height away, split at random between the sides."""
    cut = [round(side * share) for side in pixels.shape]
    top, left = (int(random.integers(lost + 1)) for lost in cut)
    return pixels[top : top + pixels.shape[0] - cut[0], left : left + pixels.shape[1] - cut[1]]


def mirror(pixels: Pixels, random: Random) -> Pixels:
    return MIRROR.apply(pixels)


def altered_copy(pixels: Pixels, random: Random) -> Pixels:
    """The same exposure after one or more of the things that happen to a film between two filings."""
    steps = crop, mirror, rewindow, resize, reencode
    chosen = random.random(len(steps)) < 0.4
    chosen[random.integers(len(steps))] = True
    for step, wanted in zip(steps, chosen, strict=True):
        pixels = step(pixels, random) if wanted else pixels
    return np.ascontiguousarray(pixels)


def other_processing(pixels: Pixels, random: Random, strength: float = 1.0) -> Pixels:
    """Another maker's look: the broad tones flattened and the detail lifted."""
    image = pixels.astype(np.float32)
    broad = cv2.GaussianBlur(image, (0, 0), max(pixels.shape) / 14)
    fine = image - cv2.GaussianBlur(image, (0, 0), max(pixels.shape) / 130)
    image = image - strength * random.uniform(0.3, 0.75) * broad + strength * random.uniform(0, 1.5) * fine
    low, high = np.quantile(image, [0.002, 0.998])
    return np.asarray(np.clip((image - low) * 255 / max(high - low, 1), 0, 255), np.uint8)


def other_exposure(pixels: Pixels, random: Random) -> Pixels:
    """The film as if taken in another room: tilted, shifted, collimated and processed otherwise."""
    rows, columns = pixels.shape
    move = cv2.getRotationMatrix2D((columns / 2, rows / 2), random.uniform(-12, 12), random.uniform(0.9, 1.3))
    move[0] *= (stretch := random.uniform(0.9, 1.25))
    move[:, 2] += random.uniform(-0.07, 0.07, 2) * (columns, rows) - ((stretch - 1) * columns / 2, 0)
    moved = np.asarray(cv2.warpAffine(pixels, move, (columns, rows), borderMode=cv2.BORDER_REPLICATE), np.uint8)
    return rewindow(other_processing(moved, random) if random.random() < 0.6 else moved, random)


def shift_and_rewindow(pixels: Pixels, random: Random) -> Pixels:
    """Nothing about the patient has changed: moved by up to a twentieth each way, and shown in other greys."""
    size = pixels.shape[::-1]
    move = np.column_stack([np.eye(2), random.uniform(-0.05, 0.05, 2) * size])
    return rewindow(np.asarray(cv2.warpAffine(pixels, move, size, borderMode=cv2.BORDER_REPLICATE), np.uint8), random)


def collimate(pixels: Pixels, random: Random) -> Pixels:
    """Close the beam in by up to an eighth on each side, leaving unexposed detector around it."""
    rows, columns = pixels.shape
    top, bottom, left, right = (random.uniform(0.05, 0.125, 4) * (rows, rows, columns, columns)).astype(int)
    inner = pixels[top : rows - bottom, left : columns - right]
    return np.pad(inner, ((top, bottom), (left, right)), constant_values=random.choice([0, 255]))


def widen(pixels: Pixels, random: Random) -> Pixels:
    """Set the film in a border of up to half its size on each side."""
    widths = (random.uniform(0.1, 0.5, (2, 2)) * np.array(pixels.shape)[:, None]).astype(int)
    return np.asarray(np.pad(pixels, widths, constant_values=random.choice([0, 255])))


def turn_or_invert(pixels: Pixels, random: Random) -> Pixels:
    turns = int(random.integers(4))
    return Pose(False, turns, inverted=not turns or random.random() < 0.3).apply(pixels)
