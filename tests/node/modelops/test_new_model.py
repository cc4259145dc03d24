"""From a site's own store to its node answering with a new model, and back."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from operator import attrgetter

import numpy as np
import pytest

from models.errors import ModelError
from models.inference.manifest import GATE, Manifest, digest
from models.inference.networks import Networks
from node.modelops import registry
from node.modelops.opening import open_records
from node.records import importing
from storage.alerts import AlertState
from storage.store import Store
from tests.support.films import ANN, BETH, LATERAL, film, labelled
from tests.support.site import invoke, until
from tests.support.training import as_dicom, curve, dicom_folder, histories, ids_in, picture_folder
from tests.support.trunk import trunk_file

SIZES = {"train": 3, "dev": 6, "test": 3}


@pytest.fixture
def small(monkeypatch):
    """A dozen patients will do, and each network runs once for each picture."""
    monkeypatch.setattr("node.modelops.fit.FEWEST_FOLLOW_UPS", 5)
    monkeypatch.setattr("node.modelops.compare.FEWEST", 3)
    run_network, outputs = Networks.run, {}

    def remembered(self, name, pictures):
        keys = [(self.manifest.networks[name].sha256, pixels.shape, pixels.tobytes()) for pixels in pictures]
        new = {key: pixels for key, pixels in zip(keys, pictures, strict=True) if key not in outputs}
        outputs.update(zip(new, run_network(self, name, list(new.values())), strict=True))
        return [outputs[key] for key in keys]

    monkeypatch.setattr(Networks, "run", remembered)


def variant(manifest, calibration, folder, name="findings"):
    """The shipped weights as another model: a comment at the end of an ONNX file changes its hash and no output."""
    shutil.copytree(manifest.folder, folder)
    content = manifest.weights(name) + b"\x32\x01a"
    (folder / f"{name}.onnx").write_bytes(content)
    changed = manifest.networks[name].model_copy(update={"sha256": digest(content)})
    other = manifest.model_copy(update={"folder": folder, "networks": manifest.networks | {name: changed}})
    thresholds = calibration.thresholds.model_copy(update={"model": other.version})
    return registry.with_calibration(other, replace(calibration, thresholds=thresholds))


def versions(report):
    return "-".join(each.SoftwareVersions for each in report.ContributingEquipmentSequence)


@pytest.mark.usefixtures("small")
def test_from_an_archive_to_the_node_answering_with_a_new_model_and_back(site, tmp_path, manifest, calibration):
    people = iter(histories())
    records = {
        patient: next(people)
        for split, count in SIZES.items()
        for _, patient in zip(range(count), ids_in(split), strict=False)
    }
    learned, archive = list(records)[: SIZES["train"]], {patient: own[:2] for patient, own in records.items()}
    site.cli("audit", dicom_folder(tmp_path / "archive", archive), "--store", "--out", tmp_path / "audit")
    assert [line["patients"] for line in site.json("models", "data")] == list(SIZES.values())

    run_folder, model = tmp_path / "run", tmp_path / "model"
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node", 2, "-m", "node"]
    options = [
        "--out",
        run_folder,
        "--from",
        trunk_file(tmp_path),
        "--freeze",
        11,
        "--steps",
        6,
        "--batch",
        8,
        "--device",
        "cpu",
    ]
    command = [*torchrun, "--config", site.file, "models", "train", "identity", *options, "--rate", 2e-4]
    done = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, env=os.environ | {"OMP_NUM_THREADS": "1"}
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("on 2 processes on cpu") == 1
    first, last = curve(run_folder)
    assert last["train"] < 0.8 * first["train"]

    site.cli("models", "export", run_folder, "--out", model)
    site.cli("models", "calibrate", model)
    new, fitted = registry.load_model(model)
    assert new.networks[GATE].sha256 == manifest.networks["identity"].sha256 != new.networks["identity"].sha256
    assert fitted.thresholds.findings == calibration.thresholds.findings
    assert fitted.thresholds.identity.regression != calibration.thresholds.identity.regression
    assert fitted.thresholds.identity.threshold(0.002) >= calibration.thresholds.identity.threshold(0.002) - 1e-9
    written = [path for folder in (run_folder, model) for path in folder.iterdir() if path.name != "curve.png"]
    assert not [path for path in written for secret in (b"ID-00", b"\x89PNG\r\n") if secret in path.read_bytes()]

    site.start()
    with pytest.raises(ModelError, match=r"is worse .*Misfiles caught"):
        site.cli("models", "use", model)
    assert site.json("status")[0]["model"] == manifest.version
    assert f"now answers with {new.version}" in site.cli("models", "use", model, "--force")
    shutil.rmtree(model)
    site.forward(follow_up := as_dicom(records[learned[0]][2], learned[0], on=300), lateral := film(LATERAL))
    assert (len(site.line(follow_up)["identity"]["priors"]), site.line(lateral)["status"]) == (2, "skipped")
    assert versions(*site.results(follow_up)) == new.version
    until(lambda: not site.store.images.not_of_model(new.version))
    assert [line["name"] for line in site.json("models", "list")] == list(new.networks)

    files = sorted((tmp_path / "archive" / learned[0]).iterdir())
    by_node, by_shipped = (
        site.json("check", files[1], "--prior", files[0], *options)[0]["identity"]["similarity"]
        for options in ((), ("--model", "shipped"))
    )
    assert by_node != by_shipped

    assert f"now answers with {manifest.version}" in site.cli("models", "use", "--back")
    site.forward(follow_up := as_dicom(records[learned[1]][2], learned[1], on=300))
    assert site.line(follow_up)["identity"]["verdict"] == "match"
    assert versions(*site.results(follow_up)) == manifest.version


@pytest.mark.usefixtures("small")
def test_a_model_that_is_no_worse_is_taken_with_its_figures(site, tmp_path, manifest, calibration):
    judged = [row for row in labelled().split("dev") if row.full_size and row.rsna_class and row.age > 30]
    rows = [
        row for kind in ("Normal", "Lung Opacity") for row in [each for each in judged if each.rsna_class == kind][:2]
    ]
    folder = picture_folder(tmp_path / "set", rows, ("film", "split", "rsna_class"))
    other = variant(manifest, calibration, tmp_path / "model")
    assert "will answer with" in site.cli("models", "use", other.folder, "--films", folder)
    assert Manifest.load(registry.chosen_model(site.config)).figures["Film-level AUC"] == 1
    assert "in use already" in site.cli("models", "use", other.folder)


@pytest.mark.usefixtures("small")
def test_a_rebuild_cut_short_carries_on_and_keeps_priors_and_reviews(site, tmp_path, manifest, calibration, film_of):
    datasets = [film(name, on=day) for day, name in enumerate((ANN[0], ANN[1], BETH[0]))]
    datasets[0].PixelData = np.rot90(datasets[0].pixel_array, 2).tobytes()
    with Store(site.config.data_dir, site.config.key_path) as store:
        records, ids = open_records(site.config, store)[0], []
        for seen in map(film_of, datasets):
            ids.append(importing.enter(records, seen.header, seen.analysis))
            importing.check(records, ids[-1])
        records.review(site.json("alerts", "list")[0]["number"], AlertState.CONFIRMED, "kim", "seen")
        before = site.json("alerts", "list", "--all"), [store.images.get(each).result for each in ids]
        films = [records.films.load(each) for each in ids]

        other = variant(manifest, calibration, tmp_path / "model", "identity")
        site.cli("models", "use", other.folder, "--force")
        # As a node leaves it that is killed after one film.
        assert open_records(site.config, store)[0].reanalyse(ids[1])
        assert (site.json("models", "list")[0]["to_rebuild"], store.scores.stale()) == (
            2,
            [ids[2], ids[1]],
        )

    site.cli("backup", tmp_path / "backup")
    shutil.rmtree(site.config.data_dir)
    site.cli("restore", tmp_path / "backup")
    store = site.start().store
    until(lambda: not store.images.not_of_model(other.version))
    assert (site.json("alerts", "list", "--all"), [store.images.get(each).result for each in ids]) == before
    for old, new in zip(films, map(site.node.records.films.current, ids), strict=True):
        facts = attrgetter("png", "crop", "pose", "marks")
        assert facts(new.analysis) == facts(old.analysis)
        assert new.analysis.identity.vector == pytest.approx(old.analysis.identity.vector, abs=1e-4)
    site.forward(later := film(ANN[2], on=9))
    assert set(site.line(later)["identity"]["priors"]) == {each.SOPInstanceUID for each in datasets[:2]}


def test_a_choice_that_is_cut_short_changes_nothing(site, tmp_path, manifest, calibration):
    other = variant(manifest, calibration, tmp_path / "model")
    (other.folder / "calibration.npz").write_bytes(b"damaged")
    site.config.data_dir.mkdir()
    with pytest.raises(ModelError, match="not the file that the manifest names"):
        registry.choose(site.config.data_dir, other, {})
    assert registry.chosen_model(site.config) == manifest.folder
    with pytest.raises(ModelError, match="none to go back to"):
        site.cli("models", "use", "--back")


def test_a_manifest_names_only_files_beside_it(tmp_path, manifest):
    written = json.loads((manifest.folder / "manifest.json").read_bytes())
    written["networks"]["identity"]["file"] = "../identity.onnx"
    (tmp_path / "manifest.json").write_text(json.dumps(written))
    with pytest.raises(ModelError, match="is damaged: networks identity file"):
        invoke("models", "list", "--model", tmp_path)
