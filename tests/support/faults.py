"""Simulated detector faults, and fixtures that are none. Each paints an image whose greys run from 0 to 1."""

import cv2
import numpy as np


def painted(pixels, *paints):
    image = pixels / np.float32(np.iinfo(pixels.dtype).max)
    for paint in paints:
        image = paint(image)
    return np.rint(image.clip(0, 1) * np.iinfo(pixels.dtype).max).astype(pixels.dtype)


def line(at, change=-1.0, across=False, length=1.0):
    """One pixel wide. A change of -1 is a dead line."""

    def paint(image):
        turned = image.T if across else image
        turned[: round(length * len(turned)), int(at * turned.shape[1])] += change
        return image

    return paint


def stripes(period, depth, degrees=0):
    """`period` is in pixels. A grid lies a little differently on each film, so the phase follows the picture."""

    def paint(image):
        rows, columns = (np.arange(length, dtype=np.float32) for length in image.shape)
        along = columns * np.cos(np.radians(degrees), dtype=np.float32)
        if degrees:
            along = along + rows[:, None] * np.sin(np.radians(degrees), dtype=np.float32)
        return image + depth * np.sin(along * (2 * np.pi / period) + 1000 * float(image[::16, ::16].mean()))

    return paint


def blot(x, y, radius, change, soft=False):
    """`radius` is a share of the long side. A soft one is a Gaussian, at half its height there."""

    def paint(image):
        rows, columns = np.indices(image.shape, np.float32, sparse=True)
        distance = np.hypot(columns - x * image.shape[1], rows - y * image.shape[0]) / (radius * max(image.shape))
        return image + change * (0.5 ** (distance**2) if soft else distance < 1).astype(np.float32)

    return paint


def label(x, y, words, size=0.04, disc=False):
    """Burnt-in letters, `size` of the long side high, perhaps on a black disc."""

    def paint(image):
        high, centre = size * max(image.shape), np.array([x * image.shape[1], y * image.shape[0]])
        letters, font = np.zeros(image.shape, np.uint8), cv2.FONT_HERSHEY_SIMPLEX
        scale, weight = cv2.getFontScaleFromHeight(font, round(high)), max(round(high / 8), 1)
        extent = np.array(cv2.getTextSize(words, font, scale, weight)[0]) * (-0.5, 0.5)
        cv2.putText(letters, words, np.rint(centre + extent).astype(int).tolist(), font, scale, 255, weight)
        under = blot(x, y, 0.8 * size, -1)(image) if disc else image
        return np.maximum(under, letters / np.float32(255))

    return paint


def frame(width):
    """A black border, with a white line drawn round the picture."""

    def paint(image):
        rows, columns = (round(width * length) for length in image.shape)
        inside = np.pad(image[rows + 1 : -rows - 1, columns + 1 : -columns - 1], 1, constant_values=1)
        return np.pad(inside, ((rows, rows), (columns, columns)))

    return paint
