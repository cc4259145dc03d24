"""What a station's sound images look like: the independent components of their small windows."""

from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from models.artifacts.marks import Greys

SIDE, STRIDE = 6, 2
QUIET = 0.01  # of the grey range: a window flatter than this is not stretched until its noise looks like something
SAMPLE = 1500
RATE = 0.1


@cache
def _cosines() -> Greys:
    """An orthonormal basis of windows, without the constant one: brightness says nothing of a fault."""
    waves = np.cos(np.pi / SIDE * np.outer(np.arange(SIDE), np.arange(SIDE) + 0.5))
    waves /= np.linalg.norm(waves, axis=1, keepdims=True)
    return np.kron(waves, waves)[1:].astype(np.float32)


@dataclass(frozen=True, eq=False)
class Windows:
    """`unmixing` turns a window into components that are sparse and independent, if it is like those seen so far.

    One model serves every place on the image, so it cannot learn that a blot belongs where it is.
    """

    unmixing: Greys

    @classmethod
    def initial(cls) -> Self:
        """Cosines, each weighted by its frequency, are near the components of any natural picture."""
        frequencies = np.hypot(*np.indices((SIDE, SIDE))).ravel()[1:]
        return cls(np.diag(4 * frequencies).astype(np.float32))

    def unexpected(self, image: Greys) -> Greys:
        """For each pixel, how much brighter it is than its surroundings lead one to expect: the model's score function.

        It saturates, so ribs and wires, which the components explain as rare large values, count for little.
        """
        windows = _windows(image)
        filters = self.unmixing @ _cosines()
        scores = filters.T @ np.tanh(filters @ windows.reshape(SIDE**2, -1))
        total, (rows, columns) = np.zeros_like(image), windows.shape[2:]
        for (top, left), plane in zip(np.ndindex(SIDE, SIDE), scores.reshape(-1, rows, columns), strict=True):
            total[top : top + rows * STRIDE : STRIDE, left : left + columns * STRIDE : STRIDE] += plane
        return total

    def updated(self, image: Greys) -> "Windows":
        """After one step of infomax along the natural gradient (Amari, Cichocki and Yang, 1996)."""
        windows = _windows(image).reshape(SIDE**2, -1)
        components = self.unmixing @ _cosines() @ windows[:, :: windows.shape[1] // SAMPLE + 1]
        step = np.eye(len(components)) - np.tanh(components) @ components.T / components.shape[1]
        # One odd picture must not throw the model far.
        step *= RATE / max(1.0, float(np.linalg.norm(step)) / 4)
        return Windows((self.unmixing + step @ self.unmixing).astype(np.float32))


def _windows(image: Greys) -> Greys:
    """By pixel of the window, and then by place. Each has the same contrast."""
    windows = sliding_window_view(image, (SIDE, SIDE))[::STRIDE, ::STRIDE].transpose(2, 3, 0, 1).copy()
    windows -= windows.mean(axis=(0, 1))
    windows /= np.sqrt(np.einsum("abij,abij->ij", windows, windows) + (SIDE * QUIET) ** 2)
    return windows
