"""Quick commands are quick because of what they leave unimported."""

import re
import subprocess

import pytest

from tests.support.site import COMMAND

HEAVY = {"numpy", "cv2", "pydicom", "onnxruntime", "sklearn", "fastapi"}


@pytest.mark.parametrize(
    ("command", "unwanted"), [("--help", HEAVY | {"pydantic", "filelock"}), ("status", HEAVY), ("studies", HEAVY)]
)
def test_a_quick_command_imports_nothing_heavy(site, command, unwanted):
    site.cli("status")
    timed = [COMMAND[0], "-X", "importtime", *COMMAND[1:], "--config", site.file, command]
    imported = set(
        re.findall(r"\| +(\w+)$", subprocess.run(timed, capture_output=True, text=True, check=True).stderr, re.M)
    )
    assert (imported & unwanted, "typer" in imported) == (set(), True)
