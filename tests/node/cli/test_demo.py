import re
from functools import partial
from http.server import SimpleHTTPRequestHandler

import pytest
from pydicom import dcmread

from node.errors import NodeError
from tests.support import needs
from tests.support.films import chest, film, retaken, save
from tests.support.site import invoke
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
