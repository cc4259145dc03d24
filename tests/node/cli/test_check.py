import pytest
from pydicom import dcmread

from models.errors import ModelError
from models.inference.networks import count_gpus
from tests.support.films import chest, film, retaken, save
from tests.support.reports import referenced, verdicts
from tests.support.site import invoke, lines, run

CONTRACT = {
    "sop_instance_uid",
    "study_instance_uid",
    "patient_id",
    "file",
    "status",
    "reason",
    "alerts",
    "identity",
    "findings",
    "resolved",
}


def test_check_prints_a_line_for_each_file_and_keeps_no_state(tmp_path):
    subject, prior = film(retaken(1), "P1"), film(chest(), "ANOTHER-ID", on=99)
    for name, dataset in {"a.dcm": subject, "prior.dcm": prior, "small.dcm": film(chest()[:64])}.items():
        save(dataset, tmp_path / name)
    (tmp_path / "notes.txt").write_text("not DICOM")
    (tmp_path / "models").mkdir()
    (tmp_path / "models" / "__init__.py").write_text("raise SystemExit('the user's own')")

    done = run(
        "check", "a.dcm", "small.dcm", "notes.txt", "--prior", "prior.dcm", "--out", "out", "--json", cwd=tmp_path
    )
    assert (done.returncode, done.stderr) == (0, "".join(f"Wrote out/a.{kind}.dcm\n" for kind in ("sr", "sc", "pr")))
    analysed, *others = lines(done.stdout)
    assert all(set(line) >= CONTRACT for line in (analysed, *others))
    assert (analysed["file"], analysed["identity"]["verdict"], list(analysed["identity"]["priors"])) == (
        "a.dcm",
        "match",
        [prior.SOPInstanceUID],
    )
    assert set(analysed["findings"][0]) >= {"label", "probability", "box", "side", "zone", "change"}
    assert [
        (line["status"], bool(line["reason"]), line["identity"], line["alerts"], line["findings"]) for line in others
    ] == [
        ("skipped", True, None, [], []),
        ("unreadable", True, None, [], []),
    ]
    report = dcmread(tmp_path / "out/a.sr.dcm")
    assert (verdicts(report), referenced(report)) == (["match"], {subject.SOPInstanceUID})
    assert {path.name for path in tmp_path.iterdir() if path.is_dir()} == {"out", "models"}


def test_results_never_overwrite_each_other(tmp_path):
    paths = [save(film(chest()), tmp_path / folder / "IM1") for folder in "ab"]
    assert "identity: no prior" in invoke("check", *paths, "--out", tmp_path / "out")
    assert {path.name for path in (tmp_path / "out").iterdir()} == {
        f"{stem}.{kind}.dcm" for stem in ("IM1", "IM1-2") for kind in ("sr", "sc", "pr")
    }


def test_cuda_runs_on_cuda_or_refuses_to_start(site):
    if count_gpus():
        assert site.serve(device="cuda").json("status")[0]["provider"] == "CUDAExecutionProvider"
        return
    site.configure(device="cuda")
    done = run("--config", site.file, "serve")
    assert done.returncode == 1
    assert done.stderr.startswith('Error: device is "cuda", but no NVIDIA GPU was found.\nInstall')


def test_a_gpu_without_its_libraries_is_refused_for_cuda_and_reported_for_auto(manifest, monkeypatch):
    from models.inference import networks

    monkeypatch.setattr(networks, "count_gpus", lambda: 1)
    chosen = networks.Networks(manifest, "auto")
    assert (chosen.provider == networks.CUDA) == (chosen.fallback is None)
    if chosen.fallback:
        with pytest.raises(ModelError, match="Install NVIDIA's driver and the cuda extra"):
            networks.Networks(manifest, "cuda")
