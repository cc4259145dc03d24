"""Begin a run, or take it up again."""

import contextlib
import time
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from models.calibration.parameters import Calibration
from models.datasets.labelled import TRAIN, FilmSet, Labelled
from models.errors import ModelError
from models.inference.manifest import SHIPPED, Manifest, Training
from models.inference.networks import Device, Networks
from models.training.curve import Point
from models.training.devices import Place
from models.training.loop import Trainer
from models.training.run import CURVE_PICTURE, PLAN, Plan, Run
from models.training.tasks import TASKS, starting_network
from node.modelops.screening import screen
from node.modelops.sources import unseen

FEWEST_IN_BATCH = 4


@dataclass(frozen=True)
class Session:
    """What may change when a run is resumed."""

    place: Place
    device: Device
    screening: bool | None
    """None screens whatever is not vetted already."""
    memory: int
    progress: Callable[[Any, str], Iterable[Any]]
    say: Callable[[str], None]


def run_training(plan: Plan, data: FilmSet, folder: Path, session: Session) -> None:
    place, say, kind = session.place, session.say, TASKS[plan.network]
    if plan.batch < FEWEST_IN_BATCH * place.processes:
        raise ModelError(
            f"a batch of {plan.batch} is too small: each process needs {FEWEST_IN_BATCH} films.\nRaise --batch."
        )
    network = starting_network(plan)
    folder.mkdir(parents=True, exist_ok=True)
    with _claimed(folder) if place.leads else contextlib.nullcontext(), place.joined():
        if place.leads and not (folder / PLAN).exists():
            _begin(plan, data, folder, session)
        # Screening may take longer than torch's own barrier waits. If it fails, torchrun ends the others.
        while not (folder / PLAN).exists():
            time.sleep(0.2)
        run = Run.load(folder)
        run.check_plan(plan)
        if run.finished:
            return say(f"The run in {folder} has finished already.")
        if not (films := run.kept(data.films)):
            raise ModelError(f"none of the films that {folder} began with is left.\nChoose another --out.")
        held_out = kind.usable(data, [film for film in unseen(data)[0] if film.film not in data.oddities])
        trainer = Trainer(run, kind(network, data, films), held_out, place, session.memory)
        left_out = ", ".join(f"{count:,} {reason}" for reason, count in run.training.left_out.items())
        say(f"Training on {len(films):,} films of {data.kind}, on {place}. Left out: {left_out or 'none'}.")
        if trainer.step:
            say(f"Carrying on from step {trainer.step:,}.")
        trainer.train(lambda steps: session.progress(steps, "Training"), lambda point: say(_in_words(point)))
    if trainer.feed.lost:
        say(f"Films that could not be read, and were left out: {len(trainer.feed.lost):,}.")
    return say(f"The learning curve is {folder / CURVE_PICTURE}. Next: priorcheck models export {folder} --out MODEL")


def _vet(data: FilmSet, films: list[Labelled], model: Path, session: Session) -> dict[str, str]:
    """Why each film that should not be learned from is left out."""
    reasons = {film.film: data.oddities[film.film] for film in films if film.film in data.oddities}
    if not data.vetted if session.screening is None else session.screening:
        manifest, rest = Manifest.load(model), [film for film in films if film.film not in reasons]
        reasons |= screen(data, rest, Networks(manifest, session.device), Calibration.load(manifest), session.progress)
    return reasons


def _begin(plan: Plan, data: FilmSet, folder: Path, session: Session) -> None:
    kind = TASKS[plan.network]
    usable = kind.usable(data, data.split(TRAIN))
    reasons = _vet(data, usable, plan.base or SHIPPED, session) if usable else {}
    films = [film for film in usable if film.film not in reasons]
    if (patients := len({film.owner for film in films})) < 2:
        raise ModelError(
            f"{patients} patients of {data.kind} have a film that the {kind.name} network can learn from, "
            f"which needs {kind.needs}.\nSee docs/training.md for the sources that have it."
        )
    training = Training(
        data=data.kind,
        films=len(films),
        patients=patients,
        left_out=Counter(reasons.values()),
        start=Path(plan.start).name,
        **plan.model_dump(include={"steps", "batch", "rate", "seed"}),
    )
    Run(folder=folder, plan=plan, training=training).begin(films)


def _claimed(folder: Path) -> contextlib.AbstractContextManager[object]:
    try:
        return FileLock(folder / "train.lock").acquire(timeout=0)
    except Timeout:
        raise ModelError(
            f"the run in {folder} is already being trained.\nWait for it, or choose another --out."
        ) from None


def _in_words(point: Point) -> str:
    held_out = "" if point.held_out is None else f", {point.held_out:.4f} on held-out ones"
    return f"Step {point.step:,}, {point.seconds:,.0f} s: loss {point.train:.4f} on fixed training films{held_out}."
