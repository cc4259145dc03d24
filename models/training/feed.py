"""Batches, read by threads ahead of their step. Pixels are kept only in memory, and only up to a limit."""

import functools
import threading
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import torch

from models.datasets.labelled import Labelled, UnreadableFilm, reading_threads
from models.errors import ModelError
from models.imaging.geometry import Box
from models.imaging.pixels import Pixels, squash
from models.inference.picture import Picture
from models.threads import ahead
from models.training.task import Batch, Task

MOST_LOST, FEW = 0.05, 3
"""A larger share of unreadable films is a disk that has gone, and not a few bad files."""


class Feed:
    """A batch depends only on its seed, so a resumed run draws what an unbroken one would."""

    def __init__(self, task: Task, films: Sequence[Labelled], count: int, memory: int = 0) -> None:
        self._task, self._films, self._count = task, films, count
        self._draw = task.sampler(films)
        self._read = functools.lru_cache(memory // task.side**2)(self._squashed)
        self._lock = threading.Lock()
        self.lost: set[str] = set()

    def batch(self, seed: Sequence[int]) -> Batch:
        while True:
            films, read = self._draw(np.random.default_rng(seed), self._count), []
            try:
                for film in films:
                    read.append(self._read(film))
            except UnreadableFilm as error:
                self._lose(films[len(read)], error)
            else:
                pixels, crops = zip(*read, strict=True)
                seen = {"film": torch.from_numpy(np.stack(pixels)[:, None]), "crop": torch.tensor(crops)}
                return seen | self._task.targets(films)

    def batches(self, seeds: Iterable[Sequence[int]], processes: int = 1) -> Iterator[Batch]:
        threads = reading_threads(processes)
        return (batch for _, batch in ahead(self.batch, seeds, threads, lambda: threads))

    def _squashed(self, film: Labelled) -> tuple[Pixels, Box]:
        picture = Picture.of(self._task.data.pixels(film))
        return squash(picture.pixels, self._task.side), picture.crop

    def _lose(self, film: Labelled, error: UnreadableFilm) -> None:
        with self._lock:
            self.lost.add(film.film)
            if len(self.lost) > min(max(MOST_LOST * len(self._films), FEW), len(self._films) - 1):
                raise ModelError(f"{len(self.lost)} of {len(self._films)} films cannot be read. The last: {error}")
            self._draw = self._task.sampler([each for each in self._films if each.film not in self.lost])


def on_device(batch: Batch, device: torch.device) -> Batch:
    """Films travel as bytes."""
    moved = {name: values.to(device) for name, values in batch.items()}
    return moved | {"film": moved["film"] / 255}
