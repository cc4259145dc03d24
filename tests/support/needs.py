"""Data and programs that a bare machine lacks. A test that asks for a missing one is skipped, and says so."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
DATA = Path(os.environ.get("PRIORCHECK_TEST_DATA", ROOT.parent / "shared")).absolute()


def data(name):
    if not (DATA / name).exists():
        pytest.skip(f"needs {name} in PRIORCHECK_TEST_DATA")
    return DATA / name


def program(name):
    """Never the environment's own: pynetdicom installs a storescu and others that hide DCMTK's."""
    for folder in ("/usr/bin", "/usr/sbin", "/usr/local/bin", "/opt/homebrew/bin"):
        if Path(folder, name).exists():
            return str(Path(folder, name))
    return pytest.skip(f"needs the program {name}")


def file(path, what):
    if not Path(path).exists():
        pytest.skip(f"needs {what} at {path}")
    return Path(path)
