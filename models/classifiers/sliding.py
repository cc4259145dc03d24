"""For labelled regions: a window of their size slides over the film's stored copy."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self
from weakref import WeakKeyDictionary

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.covariance import ledoit_wolf

from models.classifiers.inputs import Example, TrainingSet, View
from models.imaging.geometry import Box
from models.imaging.pixels import Pixels, from_file, squash
from models.inference.analysis import Analysis
from models.numeric import Floats

CELL, CELLS, DIRECTIONS = 4, 6, 8
"""A window is CELLS cells each way, of CELL pixels. A usual region fills all but the outer ones."""
SMALLEST, LARGEST = 0.05, 0.5
FLAT = 6.0
SHORTLIST, BACKGROUND_STEP = 8, 37


@dataclass(frozen=True)
class SlidingScorer:
    """Histograms of the gradient's direction (Dalal and Triggs, 2005), on the film squashed to `side`."""

    side: int

    @classmethod
    def fitting(cls, boxes: Sequence[Box]) -> Self:
        usual = np.median([np.sqrt((box.right - box.left) * (box.bottom - box.top)) for box in boxes])
        return cls(CELL * round((CELLS - 2) / float(np.clip(usual, SMALLEST, LARGEST))))

    def cells(self, analysis: Analysis) -> Floats:
        """With a cell to spare all round, so that a region may touch the edge."""
        return _histograms(np.pad(self._small(analysis), CELL, mode="edge"))

    def examples(self, analysis: Analysis, box: Box) -> Floats:
        """The window on `box`, as the slider may meet it: a little to each side, and mirrored."""
        small, reach = self._small(analysis), CELL * CELLS
        x, y = (box.left + box.right) / 2 * self.side - 0.5, (box.top + box.bottom) / 2 * self.side - 0.5
        shifts = (0, 0), (-1.3, -1.3), (-1.3, 1.3), (1.3, -1.3), (1.3, 1.3)
        centres = ((x + right, y + down) for right, down in shifts)
        patches = [np.asarray(cv2.getRectSubPix(small, (reach, reach), centre), np.uint8) for centre in centres]
        return np.concatenate([_windows(_histograms(each)) for patch in patches for each in (patch, patch[:, ::-1])])

    def box(self, window: int) -> Box:
        count = self.side // CELL
        top, left = divmod(window, count + 3 - CELLS)
        return Box(left / count, top / count, (left + CELLS - 2) / count, (top + CELLS - 2) / count)

    def _small(self, analysis: Analysis) -> Pixels:
        # `analysis.pixels` would keep every labelled film in memory at full size.
        return squash(from_file(analysis.png), self.side)


class SlidingTrainer:
    """A linear template shortlists a film's windows. The head learns to tell the regions from its false choices."""

    def __init__(self, slider: SlidingScorer) -> None:
        self._slider = slider
        self._cells = WeakKeyDictionary[Analysis, Floats]()

    def __call__(self, examples: Sequence[Example]) -> Iterator[TrainingSet]:
        drawn = [(self._slider.examples(each.analysis, box), yes) for each in examples for box, yes in each.regions]
        yes = np.concatenate([vectors for vectors, answer in drawn if answer])
        clear = [each.analysis for each in examples if not each.answer]
        background = np.concatenate(
            [self._slid(film)[turn % BACKGROUND_STEP :: BACKGROUND_STEP].copy() for turn, film in enumerate(clear)]
        )
        spread = ledoit_wolf(background)[0] + (0.3 * background.var(axis=0).mean() + 1e-9) * np.eye(yes.shape[1])
        template = np.linalg.solve(spread, yes.mean(axis=0) - background.mean(axis=0)).astype(np.float32)
        view = View("regions", partial(self._shortlist, template))
        no = [*(view.parts(film)[0] for film in clear), *(vectors for vectors, answer in drawn if not answer)]
        yield TrainingSet(view, yes, np.concatenate(no))

    def _shortlist(self, template: Floats, analysis: Analysis) -> tuple[Floats, list[Box]]:
        vectors = self._slid(analysis)
        best = np.argsort(-(vectors @ template))[:SHORTLIST]
        return vectors[best], [self._slider.box(window) for window in best.tolist()]

    def _slid(self, analysis: Analysis) -> Floats:
        if analysis not in self._cells:
            self._cells[analysis] = self._slider.cells(analysis)
        return _windows(self._cells[analysis])


def _windows(cells: Floats) -> Floats:
    """A vector for each, row by row. All but the flattest have nearly the same length."""
    vectors = sliding_window_view(cells, (CELLS, CELLS), (0, 1)).reshape(-1, DIRECTIONS * CELLS**2)
    return np.asarray(vectors / np.sqrt(np.einsum("ij,ij->i", vectors, vectors) + FLAT * CELLS**2)[:, None])


def _histograms(pixels: Pixels) -> Floats:
    across, down = (cv2.Sobel(pixels, cv2.CV_32F, *order, ksize=1) for order in ((1, 0), (0, 1)))
    angles = np.arange(DIRECTIONS, dtype=np.float32) * (2 * np.pi / DIRECTIONS)
    along = (across[..., None] * np.cos(angles) + down[..., None] * np.sin(angles)).clip(0)
    sharpened = along**3 / (across**2 + down**2 + 1e-6)[..., None]
    count = len(pixels) // CELL
    return np.asarray(np.sqrt(sharpened.reshape(count, CELL, count, CELL, -1).mean(axis=(1, 3))))
