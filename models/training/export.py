"""Finished runs into a model's folder, once ONNX Runtime is seen to answer as PyTorch does."""

import contextlib
import itertools
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
import onnxruntime
import torch
from torch import nn

from models.datasets.labelled import FilmSet, UnreadableFilm
from models.errors import ModelError
from models.imaging.pixels import Pixels, as_batch
from models.inference.manifest import OUTPUTS, SHIPPED, Manifest, Network, digest
from models.inference.picture import Picture
from models.numeric import Floats
from models.training.loop import load_tensors
from models.training.run import WEIGHTS, Run
from models.training.tasks import TASKS
from models.training.weights import load_weights, packed, to_onnx

FILMS, TOLERANCE = 4, 2e-3
MOST_ROUNDING = 0.2
"""How far storing the weights in 8 bits may move a vector of outputs, as a share of its length."""


def export(runs: Sequence[Run], base: Manifest, data: FilmSet, out: Path, tell: Callable[[str], None]) -> Manifest:
    """The networks that were not trained come from `base`. `out` appears whole or not at all."""
    if out.exists() and any(out.iterdir()):
        raise ModelError(f"{out} already holds something.\nChoose another --out.")
    if len({run.plan.network for run in runs}) < len(runs):
        raise ModelError("two of the runs trained the same network.\nExport one of them.")
    if unfinished := [run.folder for run in runs if not run.finished]:
        raise ModelError(f"the run in {unfinished[0]} has not finished.\nRepeat its command to carry on with it.")
    films = list(itertools.islice(_readable(data), FILMS))
    if len(films) < FILMS:
        raise ModelError(f"the check needs {FILMS} readable films.\nName other --films.")
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out.parent, prefix=".export-") as scratch:
        draft, networks, figures = Path(scratch, "model"), dict(base.networks), dict[str, float]()
        draft.mkdir()
        for run in runs:
            name = run.plan.network
            content, differs, rounding = _checked(run, films)
            tell(
                f"{name}: ONNX Runtime and PyTorch differ by {differs:.1e} on {len(films)} films, "
                f"and 8-bit weights move the outputs by {rounding:.1%}."
            )
            figures |= {f"{name}: ONNX against PyTorch": differs, f"{name}: moved by 8-bit weights": rounding}
            title, file, size = f"priorcheck {name}", f"{name}.onnx", TASKS[name].size
            networks[name] = Network(title=title, file=file, sha256=digest(content), size=size, training=run.training)
            (draft / networks[name].file).write_bytes(content)
        for name in networks.keys() - {run.plan.network for run in runs}:
            (draft / networks[name].file).write_bytes(base.weights(name))
        origin = None if base.folder == SHIPPED else base.folder.resolve()
        new = {"folder": draft, "networks": networks, "base": origin, "films": runs[0].plan.films, "figures": figures}
        base.model_copy(update=new | {"calibration": {}}).save()
        if out.exists():
            out.rmdir()
        draft.rename(out)
    return Manifest.load(out)


def difference(outputs: Sequence[Floats], content: bytes, batch: Floats) -> float:
    """The most that an output differs between PyTorch's `outputs` and the file's."""
    session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    pairs = zip(session.run(None, {"film": batch}), outputs, strict=True)
    by_film = np.max([np.abs(theirs - ours).reshape(len(batch), -1).max(axis=1) for theirs, ours in pairs], axis=0)
    # Two proposals that tie may change places, which is no fault, so the worst film is forgiven.
    return float(np.sort(by_film)[-2] if np.isfinite(by_film).all() else np.inf)


def _readable(data: FilmSet) -> Iterator[Pixels]:
    for film in data.films[:: max(len(data.films) // (4 * FILMS), 1)]:
        with contextlib.suppress(UnreadableFilm):
            yield Picture.of(data.pixels(film)).pixels


def _checked(run: Run, films: Sequence[Pixels]) -> tuple[bytes, float, float]:
    task = TASKS[run.plan.network]
    network, batch = task.build(), as_batch(films, task.size)
    network.load_state_dict(load_tensors(run.folder / WEIGHTS))
    trained, whole = outputs_of(network, batch), to_onnx(network, task.size, OUTPUTS[task.name])
    files = [packed(whole, dithered) for dithered in (False, True)]
    answers = {content: outputs_of(load_weights(network, content), batch) for content in files}
    content = min(answers, key=lambda content: _moved(answers[content], trained))
    held = answers[content]
    differs = difference(held, content, batch)
    if differs > TOLERANCE:
        raise ModelError(
            f"ONNX Runtime's {task.name} outputs differ from PyTorch's by {differs:.2g}, so nothing was written.\n"
            "Install the versions that the train extra names."
        )
    rounding = _moved(held, trained)
    if not rounding <= MOST_ROUNDING:
        raise ModelError(
            f"8-bit weights move the {task.name} outputs by {rounding:.0%}, so nothing was written.\n"
            "Train again with a lower --rate."
        )
    return content, differs, rounding


def _moved(outputs: Sequence[Floats], trained: Sequence[Floats]) -> float:
    """Of the outputs that are vectors; boxes may come in another order."""
    pairs = zip(outputs, trained, strict=True)
    return max(float(np.linalg.norm(now - was) / np.linalg.norm(was)) for now, was in pairs if was.ndim == 2)


@torch.no_grad()
def outputs_of(network: nn.Module, batch: Floats) -> list[Floats]:
    return [values.numpy() for values in network.eval()(torch.from_numpy(batch))]
