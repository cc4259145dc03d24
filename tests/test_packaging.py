"""The package, installed away from the checkout."""

import os
import shutil
import subprocess
import sys
import sysconfig
import tomllib
import venv

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from node.dicom.net.wire import TRIED_VERSION
from tests.support.needs import ROOT, program


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_demo_runs_from_an_installed_copy(tmp_path, source):
    """The dependencies are borrowed from this environment, behind the installed copy."""
    git, copy = program("git"), tmp_path / "repository"
    left_out = shutil.ignore_patterns(".*cache", ".venv", ".git", "__pycache__", "priorcheck-*")
    shutil.copytree(ROOT, copy, ignore=left_out)
    if source == "wheel":
        subprocess.run([sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", tmp_path, copy], check=True)
        target = next(tmp_path.glob("*.whl"))
    else:
        for command in (
            ["init", "-q"],
            ["add", "."],
            ["-c", "user.name=test", "-c", "user.email=test@example.org", "commit", "-qm", "test"],
        ):
            subprocess.run([git, *command], cwd=copy, check=True)
        target = f"git+{copy.as_uri()}"
    venv.create(home := tmp_path / "environment")
    packages = next(home.glob("lib/*/site-packages"))
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    install = [
        "-m",
        "pip",
        "install",
        "-q",
        "--no-deps",
        "--no-index",
        "--no-build-isolation",
        "--ignore-installed",
        target,
    ]
    subprocess.run([home / "bin/python", *install], check=True)
    shutil.rmtree(copy)

    clean = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run([home / "bin/priorcheck", "demo"], cwd=tmp_path, env=clean, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert "verify identity" in done.stdout
    assert all((packages / name).exists() for name in ("models/weights/identity.onnx", "node/audit/alerts.html"))


def test_only_pynetdicom_is_exact_and_every_requirement_has_a_tried_version():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    lines = (ROOT / "constraints.txt").read_text().splitlines()[1:]
    tried = {canonicalize_name(name): version for name, version in (line.split("==") for line in lines)}
    needed = [
        Requirement(each)
        for own in (project["dependencies"], *project["optional-dependencies"].values())
        for each in own
    ]
    assert [each.name for each in needed if tried[canonicalize_name(each.name)] not in each.specifier] == []
    assert [str(each) for each in needed if "==" in str(each.specifier)] == [f"pynetdicom=={TRIED_VERSION}"]
