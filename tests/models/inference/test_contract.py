"""What the networks' outputs mean is in the manifest and the calibration, and is checked on loading."""

import json
import shutil
from dataclasses import replace
from io import BytesIO

import numpy as np
import pytest

from models.calibration.parameters import THRESHOLDS, Calibration
from models.errors import ModelError
from models.inference.analyser import Analyser
from models.inference.manifest import MANIFEST, SHIPPED, Manifest
from models.inference.networks import Networks
from models.inference.picture import Picture
from tests.support import made_up
from tests.support.films import chest


def edited(folder, file, edit):
    shutil.copytree(SHIPPED, folder / "model")
    content = json.loads((SHIPPED / file).read_text())
    edit(content)
    (folder / "model" / file).write_text(json.dumps(content))
    return folder / "model"


def load(folder):
    manifest = Manifest.load(folder)
    return Calibration.load(manifest), Networks(manifest, "cpu", tuned=False)


def swap_files(manifest):
    networks = manifest["networks"]
    networks["visual"] = networks["identity"]


@pytest.mark.parametrize(
    ("file", "edit", "message"),
    [
        (
            MANIFEST,
            lambda each: each["networks"]["identity"].update(size=256),
            "a `film` of 224, where the manifest says 256",
        ),
        (MANIFEST, lambda each: each["labels"].append("stent"), "a `labels` of 16, where the manifest says 17"),
        (MANIFEST, lambda each: each["labels"].reverse(), "is for other weights"),
        (MANIFEST, lambda each: each["box_classes"].reverse(), "is for other weights"),
        (MANIFEST, lambda each: each["traits"].update(age_spread=0), "traits age_spread"),
        (MANIFEST, lambda each: each["traits"]["names"].pop(), "traits names must be"),
        (THRESHOLDS, lambda each: each["identity"]["evidence"].reverse(), "in that order"),
        (THRESHOLDS, lambda each: each["identity"]["regression"]["weights"].pop(), "a weight for each"),
    ],
)
def test_a_model_that_contradicts_itself_is_refused(tmp_path, file, edit, message):
    with pytest.raises(ModelError, match=message):
        load(edited(tmp_path, file, edit))


@pytest.mark.parametrize("tuned", [False, True])
def test_a_file_with_other_outputs_is_refused(tmp_path, tuned):
    with pytest.raises(ModelError, match="and not film, visual, regions"):
        Networks(Manifest.load(edited(tmp_path, MANIFEST, swap_files)), "cpu", tuned)


def test_the_age_follows_the_manifests_scale(tmp_path, networks):
    other = load(edited(tmp_path, MANIFEST, lambda each: each["traits"].update(age_middle=0, age_spread=1)))[1]
    assert 50 + 20 * other.identify([chest()])[0].age == pytest.approx(networks.identify([chest()])[0].age)


def test_a_model_folder_in_the_names_of_the_first_release_loads(tmp_path, manifest, calibration):
    folder = edited(tmp_path, MANIFEST, lambda each: each.pop("traits"))
    text = (folder / THRESHOLDS).read_text()
    for now, then in (("imputer", "filler"), ("nearest_other_lead", "rival_lead"), ("nearest_other", "stranger")):
        text = text.replace(now, then)
    (folder / THRESHOLDS).write_text(text)
    loaded, evidence = Calibration.load(Manifest.load(folder)).thresholds, np.linspace(0, 1, 14)
    assert (Manifest.load(folder).traits, loaded.nearest_other) == (
        manifest.traits,
        calibration.thresholds.nearest_other,
    )
    assert loaded.identity.score(evidence) == calibration.thresholds.identity.score(evidence)


def test_a_stored_analysis_names_its_fields_and_each_networks_version(manifest):
    stored = np.load(BytesIO(made_up.analysis("Ann", age=33).to_bytes()))
    values = json.loads(stored["values"].item())
    assert (values["identity.age"], stored["identity.vector"].shape) == (33, (256,))
    assert values["versions"]["findings"] == manifest.networks["findings"].version


@pytest.mark.parametrize(
    ("changed", "run"),
    [("findings", ["findings"]), ("visual", ["visual"]), ("identity", ["identity", "findings", "visual"])],
)
def test_only_the_networks_that_changed_run_again(networks, calibration, monkeypatch, changed, run):
    analyser, ran, real = Analyser(networks, calibration.gate), [], networks.run
    (analysis,) = analyser.analyse([Picture(chest())])
    monkeypatch.setattr(networks, "run", lambda name, films: ran.extend([name] * len(films)) or real(name, films))
    updated = analyser.update(replace(analysis, versions=analysis.versions._replace(**{changed: "earlier"})))
    assert (ran, updated.to_bytes()) == (run, analysis.to_bytes())
