"""The example in docs/development.md, built into a copy of the node."""

import json
import os
import re
import shutil
import subprocess
import textwrap

from pydicom import dcmread

from tests.support.films import chest, film, save
from tests.support.needs import ROOT
from tests.support.site import COMMAND


def insert(path, before, text):
    source = path.read_text()
    assert source.count(before) == 1
    path.write_text(source.replace(before, text + before))


def test_a_new_check_needs_a_file_a_row_and_a_call(tmp_path):
    blocks = dict(re.findall(r"```python\n# (\S+)\n(.*?)```", (ROOT / "docs/development.md").read_text(), re.DOTALL))
    shutil.copytree(ROOT / "node", tmp_path / "node")
    (check, code), (table, row), (caller, call) = blocks.items()
    (tmp_path / check).write_text(code)
    insert(tmp_path / table, "    # fmt: on", textwrap.indent(row, "    "))
    insert(tmp_path / caller, "def check_film", "from node.checks.size import check_size\n")
    insert(tmp_path / caller, "*cut_off,", call)
    save(film(chest()), tmp_path / "films/small.dcm")

    def run(*arguments):
        environment = os.environ | {"PYTHONPATH": str(tmp_path)}
        return subprocess.check_output([*COMMAND, *arguments], cwd=tmp_path, env=environment, text=True)

    line = json.loads(run("check", "films/small.dcm", "--json", "--out", "out"))
    assert line["alert_reasons"] == {"size": f"The image has only {min(chest().shape)} pixels a side."}
    assert dcmread(tmp_path / "out/small.sr.dcm").SeriesDescription == "Automated QA: verify image size"
    run("audit", "films")
    assert (tmp_path / "priorcheck-audit/alerts.csv").read_text().splitlines()[1].startswith("1,1,size,P1")
