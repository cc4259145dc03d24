"""The one training loop."""

import hashlib
import math
import os
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from models.datasets.labelled import Labelled
from models.errors import ModelError
from models.training.curve import Point, write_curve
from models.training.devices import Place, from_every_process
from models.training.feed import Feed, on_device
from models.training.run import CHECKPOINT, WEIGHTS, Run, mark
from models.training.task import Batch, Task

# Adam's first steps move every weight by the whole rate, which is enough to undo a transformer.
WARM_UP, SHORTEST_WARM_UP = 0.05, 10
LONGEST_GRADIENT = 10
POINTS, STEPS_BETWEEN_POINTS, SECONDS_BETWEEN_CHECKPOINTS = 20, 10, 300
FIXED_FILMS = 256
STEP, PROBE = 0, 1


class Trainer:
    """Takes up the run's checkpoint, if it has one."""

    def __init__(self, run: Run, task: Task, held_out: Sequence[Labelled], place: Place, memory: int) -> None:
        self._run, self._plan, self._task, self._place = run, run.plan, task.to(place.device), place
        count = self._plan.batch // place.processes
        self.feed = Feed(task, task.films, count, memory // place.processes)
        self._fixed = [self._fixed_batches(films, count) for films in (task.films, held_out)]
        groups = task.parameter_groups(self._plan.rate)
        self._optimiser = torch.optim.AdamW(groups, fused=place.device.type == "cuda")
        self._peaks = [group["lr"] for group in self._optimiser.param_groups]
        self._scaler = torch.amp.GradScaler(place.device.type, enabled=place.precision == torch.float16)
        self._films = hashlib.sha256("".join(map(mark, task.films)).encode()).hexdigest()
        self.step, self.points = 0, list[Point]()
        self._seconds = 0.0
        if (run.folder / CHECKPOINT).exists():
            self._resume(load_tensors(run.folder / CHECKPOINT))

    def train(self, progress: Callable[[range], Iterable[int]], tell: Callable[[Point], None]) -> None:
        plan, place = self._plan, self._place
        # Each process keeps its own buffers: sending the first one's would mix with the gathering inside a task.
        learner = DistributedDataParallel(self._task, broadcast_buffers=False) if place.processes > 1 else self._task
        steps, losses = range(self.step, plan.steps), list[Tensor]()
        between = max(plan.steps // POINTS, STEPS_BETWEEN_POINTS)
        started, saved = time.monotonic() - self._seconds, time.monotonic()
        if not self.points:
            self._measure(losses, tell)
        batches = self.feed.batches((self._seed(STEP, step) for step in steps), place.processes)
        for step, batch in zip(progress(steps), batches, strict=True):
            losses.append(self._learn(learner, batch, step))
            self.step, self._seconds = step + 1, time.monotonic() - started
            if at_point := (self.step % between == 0 or self.step == plan.steps):
                self._measure(losses, tell)
                losses.clear()
            due = at_point or time.monotonic() > saved + SECONDS_BETWEEN_CHECKPOINTS
            if place.leads and self.step < plan.steps and due:
                self._checkpoint()
                saved = time.monotonic()
        if place.leads:
            _save_tensors(self._task.network.state_dict(), self._run.folder / WEIGHTS)
            (self._run.folder / CHECKPOINT).unlink(missing_ok=True)

    def _learn(self, learner: nn.Module, batch: Batch, step: int) -> Tensor:
        share = step / self._plan.steps
        warmed = min((step + 1) / max(WARM_UP * self._plan.steps, SHORTEST_WARM_UP), 1)
        for group, peak in zip(self._optimiser.param_groups, self._peaks, strict=True):
            group["lr"] = peak * warmed * (1 + math.cos(math.pi * share)) / 2
        learner.train()
        loss = self._loss(learner, batch, share, self._seed(STEP, step))
        self._optimiser.zero_grad()
        self._scaler.scale(loss).backward()  # type: ignore[no-untyped-call]
        self._scaler.unscale_(self._optimiser)
        nn.utils.clip_grad_norm_(self._task.parameters(), LONGEST_GRADIENT)
        self._scaler.step(self._optimiser)
        self._scaler.update()
        return loss.detach()

    def _loss(self, learner: nn.Module, batch: Batch, share: float, seed: Sequence[int]) -> Tensor:
        torch.manual_seed(int(np.random.SeedSequence(seed).generate_state(1)[0]))
        with self._place.autocast():
            loss: Tensor = learner(on_device(batch, self._place.device), share)
        return loss.float()

    def _seed(self, purpose: int, number: int) -> list[int]:
        return [self._plan.seed, purpose, number, self._place.rank]

    def _fixed_batches(self, films: Sequence[Labelled], count: int) -> list[Batch]:
        """So few that measuring costs a small part of the steps between two points."""
        wanted = min(math.ceil(FIXED_FILMS / self._plan.batch), max(self._plan.steps // 200, 1))
        feed = films and Feed(self._task, films, count)
        return [feed.batch(self._seed(PROBE, number)) for number in range(wanted)] if feed else []

    @torch.no_grad()
    def _measure(self, losses: Sequence[Tensor], tell: Callable[[Point], None]) -> None:
        self._task.eval()
        train, held_out = (
            _mean([self._loss(self._task, batch, 1, self._seed(PROBE, number)) for number, batch in enumerate(batches)])
            for batches in self._fixed
        )
        assert train is not None
        if not math.isfinite(train):
            raise ModelError(f"the loss is {train} at step {self.step}.\nTrain again with a lower --rate.")
        self.points.append(Point(self.step, round(self._seconds, 1), _mean(losses), train, held_out))
        if self._place.leads:
            write_curve(self.points, self._task.name, self._run.folder)
            tell(self.points[-1])

    def _checkpoint(self) -> None:
        if not all(parameter.isfinite().all() for parameter in self._task.parameters()):
            raise ModelError(f"the weights are not finite at step {self.step}.\nTrain again with a lower --rate.")
        state = {
            "step": self.step,
            "seconds": self._seconds,
            "points": [tuple(point) for point in self.points],
            "films": self._films,
            "task": self._task.state_dict(),
            "optimiser": self._optimiser.state_dict(),
            "scaler": self._scaler.state_dict(),
        }
        _save_tensors(state, self._run.folder / CHECKPOINT)

    def _resume(self, state: dict[str, Any]) -> None:
        self.step, self._seconds = state["step"], state["seconds"]
        self.points = [Point(*point) for point in state["points"]]
        if state["films"] == self._films:
            self._task.load_state_dict(state["task"])
            self._optimiser.load_state_dict(state["optimiser"])
        else:
            # Patients have been forgotten, or have expired, so what was kept for each is learned again.
            shared = {name: values for name, values in state["task"].items() if name not in self._task.personal}
            self._task.load_state_dict(shared, strict=False)
        if state["scaler"]:
            self._scaler.load_state_dict(state["scaler"])


def load_tensors(path: Path) -> dict[str, Any]:
    """Refuses whatever is not plain data."""
    try:
        state: dict[str, Any] = torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:  # the zip reader and the unpickler share no narrower base
        raise ModelError(f"{path} is damaged, or holds more than weights.\nDelete it and train again.") from error
    return state


def _save_tensors(state: dict[str, Any], path: Path) -> None:
    draft = path.with_name(f".{path.name}")
    with draft.open("wb") as file:
        torch.save(state, file)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)


def _mean(losses: Sequence[Tensor]) -> float | None:
    return round(float(from_every_process(torch.stack(list(losses))).mean()), 5) if losses else None
