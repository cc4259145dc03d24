import itertools
import os
import pty
import re
import signal
import subprocess
from functools import partial
from http.server import SimpleHTTPRequestHandler

import pytest
from pydicom import dcmread

from node.support.errors import NodeError
from tests.support import needs
from tests.support.films import chest, film, retaken, save
from tests.support.pages import Visitor, words
from tests.support.site import COMMAND, invoke
from tests.support.viewer import serving


def said(output):
    return re.findall(r'the series "Automated QA: (.*)"', output)


def test_the_demo_plays_a_visit_a_follow_up_and_a_misfile(tmp_path):
    output = invoke("demo", "--out", tmp_path)
    assert re.findall(r"identity: ([a-z]+)", output) == ["no", "match", "no"]
    assert ("simulated" in output, said(output)[2], "duplicate" in output) == (True, "verify identity", False)
    assert [dcmread(path).Modality for path in tmp_path.glob("*.dcm")] == ["SR"] * 3
    assert len(list(tmp_path.glob("*.png"))) == 3


def test_the_downloaded_histories_give_one_alert(tmp_path):
    with serving(partial(SimpleHTTPRequestHandler, directory=needs.data("demo"))) as mirror:
        output = invoke("demo", "--download", "--mirror", mirror, "--out", tmp_path)
    assert [words == "verify identity" for words in said(output)] == [False] * 7 + [True]
    assert "Hannover Medical School" in output


def test_a_download_with_another_hash_is_refused(tmp_path):
    (tmp_path / "b343e657.png").write_bytes(b"something else")
    with (
        serving(partial(SimpleHTTPRequestHandler, directory=tmp_path)) as mirror,
        pytest.raises(NodeError, match="hash differs"),
    ):
        invoke("demo", "--download", "--mirror", mirror, "--out", tmp_path / "out")


def test_the_demo_plays_a_folder_in_date_order(tmp_path):
    save(film(retaken(1), on=9), tmp_path / "films/a.dcm")
    save(film(chest()), tmp_path / "films/b.dcm")
    (tmp_path / "films/notes.txt").write_text("not DICOM")
    output = invoke("demo", "--films", tmp_path / "films", "--out", tmp_path / "out")
    assert re.findall(r"(\w+.dcm)\n  identity: ([a-z]+)", output) == [("b.dcm", "no"), ("a.dcm", "match")]
    assert "notes.txt: left out" in output


def test_no_shared_file_stops_the_node(tmp_path):
    output = invoke("demo", "--films", needs.data("dicom"), "--out", tmp_path)
    assert [
        len(re.findall(rf"^  {word}:", output, re.MULTILINE)) for word in ("identity", "skipped", "unreadable")
    ] == [4, 28, 1]


@pytest.mark.parametrize("how", ["asked on a terminal", "with the flag"])
def test_the_demo_leaves_the_pages_running_and_then_deletes_its_store(tmp_path, how):
    save(film(chest()), tmp_path / "films/a.dcm")
    (scratch := tmp_path / "scratch").mkdir()
    command = [*COMMAND, "demo", "--films", tmp_path / "films", "--out", tmp_path / "out"]
    ours, theirs = pty.openpty()
    with (
        subprocess.Popen(
            command + ["--pages"] * (how == "with the flag"),
            stdin=subprocess.DEVNULL if how == "with the flag" else theirs,
            stdout=theirs,
            env=os.environ | {"TMPDIR": str(scratch)},
        ) as demo,
        os.fdopen(ours) as terminal,
    ):
        os.close(theirs)
        try:
            os.write(ours, b"y\n")
            output = "".join(itertools.takewhile(lambda line: "Ctrl-C" not in line, terminal))
            address, name, password = re.findall(r"(?:are at|Name:|Password:) +(\S+)", output)
            assert "1 film the latest" in words(Visitor(address).log_in(name, password, to="/films/1/timeline"))
            assert ("Leave the review pages running" in output) == (how == "asked on a terminal")
            assert list(scratch.glob("*/priorcheck-data"))
        finally:
            demo.send_signal(signal.SIGINT)
        assert (demo.wait(), list(scratch.glob("*/priorcheck-data"))) == (0, [])
