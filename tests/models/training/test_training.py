import math
import pickle
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from models.datasets.labelled import Drawn, Labelled
from models.datasets.truth import labels_of, trust_in_absence
from models.errors import ModelError
from models.inference.manifest import Manifest
from models.inference.networks import Networks
from models.inference.picture import Picture
from models.training import augment, export
from models.training.detection import corners, moved, of_whole_image
from models.training.findings import FindingsTask
from models.training.loop import load_tensors
from models.training.tasks import TASKS
from models.training.weights import load_weights
from node.cli import training
from tests.support.films import ANN, ONE_BOX, TWO_BOXES, labelled, pixels
from tests.support.site import invoke
from tests.support.training import boxed_by_nih, curve, histories, nih_folder, picture_folder
from tests.support.trunk import trunk_file


@pytest.fixture(scope="module")
def pictures(tmp_path_factory):
    folder = picture_folder(tmp_path_factory.mktemp("films") / "set", labelled().split("train")[:40])
    (folder / "odd.csv").write_text("film,oddity\n")
    return folder


def train_visual(pictures, out, *options):
    return invoke("models", "train", "visual", pictures, "--out", out, "--from", "scratch", "--batch", 8, *options)


def interrupted(count, steps, _):
    yield from steps[:count]
    raise InterruptedError


@pytest.mark.parametrize("name", TASKS)
def test_the_shipped_files_load_into_the_modules_and_give_the_same_outputs(manifest, name):
    task, content = TASKS[name], manifest.weights(name)
    batch = export.as_batch([Picture.of(pixels(each)).pixels for each in (ANN[0], ONE_BOX, TWO_BOXES)], task.size)
    assert export.difference(export.outputs_of(load_weights(task.build(), content), batch), content, batch) < 1e-3


def test_a_run_that_is_broken_off_ends_as_an_unbroken_one(pictures, tmp_path, monkeypatch):
    train_visual(pictures, tmp_path / "whole", "--steps", 20)
    with monkeypatch.context() as patch:
        patch.setattr(training, "progress", partial(interrupted, 14))
        with pytest.raises(InterruptedError):
            train_visual(pictures, tmp_path / "broken", "--steps", 20)
    with pytest.raises(ModelError, match="has not finished"):
        invoke("models", "export", tmp_path / "broken", "--out", tmp_path / "model")
    with pytest.raises(ModelError, match="began with steps 20, not 30"):
        train_visual(pictures, tmp_path / "broken", "--steps", 30)
    assert "from step 10" in train_visual(pictures, tmp_path / "broken", "--steps", 20)

    whole, broken = (load_tensors(tmp_path / name / "weights.pt") for name in ("whole", "broken"))
    assert all(torch.equal(whole[name], broken[name]) for name in whole)
    first, *_, last = points = curve(tmp_path / "broken")
    assert [point["step"] for point in points] == [0, 10, 20]
    assert last["train"] < 0.95 * first["train"]
    assert (tmp_path / "broken" / "curve.png").stat().st_size > 10_000
    assert "finished already" in train_visual(pictures, tmp_path / "broken", "--steps", 20)


def test_a_run_carries_on_after_a_patient_has_gone(tmp_path, monkeypatch):
    rows = [row.model_copy(update={"split": "train"}) for history in histories(2)[:3] for row in history]
    folder = picture_folder(tmp_path / "set", rows)
    command = "models", "train", "identity", folder, "--out", tmp_path / "run", "--freeze", 12, "--no-screen"
    monkeypatch.setattr("models.training.loop.SECONDS_BETWEEN_CHECKPOINTS", -1)
    with monkeypatch.context() as patch:
        patch.setattr(training, "progress", partial(interrupted, 1))
        with pytest.raises(InterruptedError):
            invoke(*command, "--steps", 2, "--batch", 4)
    (folder / "films.csv").write_text("".join((folder / "films.csv").read_text().splitlines(True)[:-2]))
    said = invoke(*command, "--steps", 2, "--batch", 4)
    assert ("Training on 4 films" in said, "from step 1" in said) == (True, True)
    assert not (tmp_path / "run" / "checkpoint.pt").exists()


def test_mixed_precision_learns_nearly_what_full_precision_does(pictures, tmp_path):
    for precision in ("32", "bf16"):
        train_visual(pictures, tmp_path / precision, "--steps", 4, "--precision", precision)
    full, mixed = (curve(tmp_path / precision)[-1]["loss"] for precision in ("32", "bf16"))
    assert mixed != full
    assert mixed == pytest.approx(full, rel=0.05)


def test_a_damaged_film_is_left_out_but_many_stop_the_run(tmp_path):
    rows = labelled().split("train")[:20]
    folder = picture_folder(tmp_path / "set", rows)
    (folder / f"{rows[0].film}.png").write_bytes(b"")
    assert "were left out: 1." in train_visual(folder, tmp_path / "one", "--steps", 8, "--no-screen")
    for row in rows[:10]:
        (folder / f"{row.film}.png").write_bytes(b"")
    with pytest.raises(ModelError, match="of 20 films cannot be read"):
        train_visual(folder, tmp_path / "many", "--steps", 8, "--no-screen")


def test_findings_are_learned_from_the_nih_download_and_a_trunk_file(tmp_path, manifest):
    folder, run, out = nih_folder(tmp_path / "nih", boxed_by_nih(4)), tmp_path / "run", tmp_path / "model"
    options = "--from", trunk_file(tmp_path), "--freeze", 12, "--steps", 3, "--batch", 4, "--rate", 5e-4, "--no-screen"
    invoke("models", "train", "findings", folder, "--out", run, *options)
    first, last = curve(run)
    assert last["train"] < 0.95 * first["train"]
    invoke("models", "export", run, "--out", out)
    model = Manifest.load(out)
    assert [name for name in model.networks if model.differs(manifest, name)] == ["findings"]
    assert (model.networks["findings"].training.data, model.networks["findings"].training.films) == (
        "NIH ChestX-ray14",
        4,
    )
    (detections,) = Networks(model, "cpu").detect([pixels(TWO_BOXES)])
    assert detections.boxes.shape == (64, 4)


def test_findings_need_labels(pictures, tmp_path):
    with pytest.raises(ModelError, match="needs labels or boxes"):
        invoke("models", "train", "findings", pictures, "--out", tmp_path, "--from", "scratch")


def test_a_label_under_another_name_is_refused():
    with pytest.raises(ModelError, match="has the label 'pleural effusion'"):
        FindingsTask.usable(labelled(), [Labelled(film="a", labels="Mass | Pleural Effusion")])


def test_a_findings_batch_ends_with_films_that_have_masks():
    data = labelled()
    task = FindingsTask(torch.nn.Identity(), data, FindingsTask.usable(data, data.split("train")))
    films = task.sampler(task.films)(np.random.default_rng(0), 52)
    assert [data.has_mask(row) for row in films] == [False] * 48 + [True] * 4
    assert all(row.full_size for row in films)
    targets = task.targets(films)
    assert (len(targets["boxes"]), targets["masks"].unique().tolist()) == (48, [0, 1, 2, 3])


def test_a_missing_box_counts_only_as_far_as_someone_looked():
    box = Drawn(film="a", label="Effusion", x0=0, y0=0, x1=1, y1=1)
    assert trust_in_absence(Labelled(film="a"), []) == [0] * 6
    assert trust_in_absence(Labelled(film="a", rsna_class="Normal"), []) == [1, 1, 1, 1, 1, 0]
    assert trust_in_absence(Labelled(film="a", labels="Mass|Effusion"), [box]) == [0.1, 0.3, 0.3, 0, 0.3, 0]
    mass, hernia, opacity = labels_of(Labelled(film="a", labels="Mass"), ["mass", "hernia", "opacity"])
    assert (mass, hernia, math.isnan(opacity)) == (1, 0, True)


@given(st.integers(0, 1000), st.booleans())
def test_a_box_follows_its_patch_through_crop_and_warp(seed, mirrored):
    torch.manual_seed(seed)
    whole, box = torch.zeros(1, 1, 200, 200), torch.tensor([[[0.45, 0.55, 0.1, 0.2]]])
    whole[..., 90:130, 80:100] = 1
    cropped, crop = whole[..., 20:200, 40:160], torch.tensor([[0.2, 0.1, 0.8, 1.0]])
    moves = augment.random_moves(cropped, degrees=3, zoom=0.2, shift=0.15)
    moves[:, 0] *= -1 if mirrored else 1
    rows, columns = (augment.warp(cropped, moves, 200)[0, 0] > 0.5).nonzero().T.numpy() / 200
    found = corners(moved(box, of_whole_image(moves, crop)))[0, 0]
    assert found.tolist() == pytest.approx([columns.min(), rows.min(), columns.max(), rows.max()], abs=0.02)


def test_an_export_that_answers_otherwise_than_pytorch_writes_nothing(pictures, tmp_path, monkeypatch):
    train_visual(pictures, tmp_path / "run", "--steps", 1)
    faithful = export.to_onnx

    def unfaithful(network, *arguments):
        with network.register_forward_pre_hook(lambda _, films: (1 - films[0],)):
            return faithful(network, *arguments)

    monkeypatch.setattr(export, "to_onnx", unfaithful)
    with pytest.raises(ModelError, match="differ from PyTorch's"):
        invoke("models", "export", tmp_path / "run", "--out", tmp_path / "model")
    assert [path.name for path in tmp_path.iterdir()] == ["run"]


def test_weights_that_hold_code_are_refused(tmp_path):
    class Touching:
        def __reduce__(self):
            return open, (str(tmp_path / "touched"), "w")

    (tmp_path / "weights.pt").write_bytes(pickle.dumps(Touching(), 2))
    with pytest.raises(ModelError, match="holds more than weights"):
        load_tensors(tmp_path / "weights.pt")
    assert not (tmp_path / "touched").exists()


def test_without_the_train_extra_the_error_names_it(tmp_path):
    script = "import sys; sys.modules['torch'] = None; from node.cli import main; main()"
    command = [sys.executable, "-c", script, "models", "train", "identity", "--out", tmp_path]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, "only the train extra installs" in done.stderr) == (1, True)
