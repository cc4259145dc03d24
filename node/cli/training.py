"""priorcheck models data, train and export"""

import importlib.util
import os
from collections.abc import Iterable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from models.errors import ModelError
from node.cli.common import config_of
from node.cli.options import AsJson, DeviceOption, folder_argument, folder_option
from node.cli.output import listing, progress, say

if TYPE_CHECKING:
    from models.datasets.labelled import FilmSet

train = typer.Typer(no_args_is_help=True, help="Train a network. Repeat the command to carry on after a break.")

Source = Annotated[
    Path | None,
    folder_argument("DICOM files, a labelled set, or the NIH or RSNA download. By default the node's store.", "[DIR]"),
]
OtherFilms = Annotated[Path | None, folder_option("The films, if not those that it learned from.")]
NETWORKS = {
    "identity": "Train the network that tells patients apart. It needs only patient IDs.",
    "findings": "Train the network that marks findings. It needs labels or boxes.",
    "visual": "Train the network that says how a film looks. It needs only pictures.",
}


def films_in(context: typer.Context, folder: Path | None) -> AbstractContextManager["FilmSet"]:
    from node.modelops.sources import open_dataset

    return open_dataset(folder, lambda: config_of(context), _progress)


def data(context: typer.Context, films: Source = None, as_json: AsJson = False) -> None:
    """Count the patients and films that a source gives for training, fitting and judging."""
    from node.modelops.sources import counts

    with films_in(context, films) as found:
        lines = list(counts(found))
    listing(lines, as_json, {name.replace("_", "-").capitalize(): name for name in lines[0]})


def _train(
    context: typer.Context,
    out: Annotated[Path, folder_option("The run's folder.", exists=False)],
    films: Source = None,
    start: Annotated[
        str,
        typer.Option(
            "--from",
            metavar="WEIGHTS",
            help="`shipped`, a model's folder, `trunk` (downloaded), the trunk's safetensors file, or `scratch`.",
        ),
    ] = "shipped",
    steps: Annotated[int | None, typer.Option(min=1, help="By default as many as made the shipped weights.")] = None,
    batch: Annotated[int | None, typer.Option(min=4, help="Films in a step, over all processes.")] = None,
    rate: Annotated[
        float | None,
        typer.Option(min=0, max=1, help="The highest learning rate. By default it suits --batch and --from."),
    ] = None,
    freeze: Annotated[int, typer.Option(min=0, max=12, help="How many of the trunk's 12 blocks stay as they are.")] = 0,
    seed: Annotated[int, typer.Option(min=0, max=2**32, help="The same seed draws the same batches.")] = 0,
    screen: Annotated[
        bool | None,
        typer.Option(help="Look for misfiles and non-frontal films. By default, unless the source names them."),
    ] = None,
    precision: Annotated[
        Literal["auto", "32", "bf16", "16"], typer.Option(help="`auto` is mixed on a GPU, and 32 on a CPU.")
    ] = "auto",
    memory: Annotated[int, typer.Option(metavar="MB", min=0, help="For films that have been read.")] = 4000,
    device: DeviceOption = "auto",
) -> None:
    _need_torch()
    from models.training.devices import Place
    from models.training.run import Plan
    from models.training.tasks import TASKS
    from node.modelops.train import Session, run_training

    task, place = TASKS[context.command.name or ""], Place.choose(device, precision)
    plan = Plan(
        network=task.name,
        films=films and films.resolve(),
        start=_start(start),
        steps=steps or task.steps,
        batch=batch or task.batch,
        rate=rate or task.rate_for(batch or task.batch, trained=start == "shipped" or Path(start).is_dir()),
        freeze=freeze,
        seed=seed,
    )
    session = Session(place, device, screen, memory * 10**6, _progress, say if place.leads else lambda _: None)
    with films_in(context, films) as found:
        run_training(plan, found, out, session)


for _name, _help in NETWORKS.items():
    train.command(_name, help=_help)(_train)


def export(
    context: typer.Context,
    runs: Annotated[list[Path], folder_argument("Finished runs.", "RUN...")],
    out: Annotated[Path, folder_option("The new model's folder.", exists=False)],
    base: Annotated[
        Path | None,
        folder_option(
            "What gives the other networks. By default the model that the run started from, or the shipped one.",
            "MODEL",
        ),
    ] = None,
    films: OtherFilms = None,
) -> None:
    """Write a model from trained networks, after checking ONNX against PyTorch on real films."""
    _need_torch()
    from models.inference.manifest import SHIPPED, Manifest
    from models.training import export as exporting
    from models.training.run import Run

    loaded = [Run.load(folder) for folder in runs]
    manifest = Manifest.load(base or loaded[0].plan.base or SHIPPED)
    with films_in(context, films or loaded[0].plan.films) as found:
        exporting.export(loaded, manifest, found, out, say)
    say(f"Wrote {out}. Next: priorcheck models use {out}")


def _start(start: str) -> str:
    if start in ("shipped", "trunk", "scratch"):
        return start
    if not (Path(start).is_dir() or (Path(start).is_file() and start.endswith(".safetensors"))):
        raise typer.BadParameter(
            f"{start} is not `shipped`, `trunk`, `scratch`, a model's folder or a safetensors file.",
            param_hint="--from",
        )
    return str(Path(start).absolute())


def _progress(items: Iterable[Any], description: str) -> Iterable[Any]:
    """Of torchrun's processes, only the first draws a bar."""
    return progress(items, description) if os.environ.get("RANK", "0") == "0" else items


def _need_torch() -> None:
    if missing := [name for name in ("torch", "torchvision", "timm", "onnx") if not importlib.util.find_spec(name)]:
        raise ModelError(
            f"this needs {', '.join(missing)}, which only the train extra installs.\n"
            'Run `pip install ".[train]"` in priorcheck\'s folder.'
        )
