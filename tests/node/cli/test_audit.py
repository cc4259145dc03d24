import csv
import shutil

import pytest

from node.dicom.files.decoder import Decoder
from node.dicom.files.values import dataset_of
from node.records import importing
from tests.support.films import ANN, BETH, LATERAL, chest, film, retaken, save
from tests.support.reports import verdicts
from tests.support.site import invoke, lines

HOSTILE = "=1+<script>"


@pytest.fixture
def folder(tmp_path):
    """Named against the order of their dates."""
    datasets = {
        "a": film(ANN[1], HOSTILE, on=9),
        "b/c": film(BETH[1], HOSTILE, on=5),
        "d": film(ANN[0], HOSTILE),
        "e": film(BETH[0], "BETH"),
        "f": film(LATERAL, "BETH", on=3),
    }
    for name, dataset in datasets.items():
        save(dataset, tmp_path / "films" / name)
    (tmp_path / "films/g").write_text("not DICOM")
    return tmp_path / "films"


def audit(folder):
    found = lines(invoke("audit", folder, "--out", folder / "out", "--json"))
    return {
        line["file"].removeprefix(f"{folder}/"): (line["identity"] or {}).get("verdict", line["status"])
        for line in found
    }


EXPECTED = {"a": "match", "b/c": "mismatch", "d": "no_prior", "e": "no_prior", "f": "skipped", "g": "unreadable"}


def test_a_folder_is_checked_in_date_order_and_ranked(folder):
    shutil.copy(folder / "a", folder / "same")
    assert audit(folder) == EXPECTED | {"same": "match"}
    assert sorted(path.name for path in (folder / "out").iterdir()) == ["alerts.csv", "alerts.html"]
    (row,) = csv.DictReader((folder / "out/alerts.csv").read_text("utf-8-sig").splitlines())
    assert (row["alerts"], row["patient_id"], row["likely_patient_id"]) == ("wrong_patient", f"'{HOSTILE}", "BETH")
    page = (folder / "out/alerts.html").read_text()
    assert (page.count("<img"), "<script>" in page, "=1+&lt;script&gt;" in page) == (3, False, True)


def test_an_interrupted_audit_carries_on_and_notices_what_has_changed(folder, monkeypatch):
    def interrupted(records, image):
        raise InterruptedError

    with monkeypatch.context() as patch:
        patch.setattr(importing, "check", interrupted)
        with pytest.raises(InterruptedError):
            audit(folder)
    assert not [path for path in (folder / "out").rglob("*") if path.is_file() and b"BETH" in path.read_bytes()]
    save(film(BETH[2], HOSTILE), folder / "d")
    read, decode = [], Decoder.read
    monkeypatch.setattr(Decoder, "read", lambda self, path, _: read.append(path.name) or decode(self, path))
    assert audit(folder) == EXPECTED | {"a": "mismatch", "b/c": "match"}
    assert read == ["d", "g"]


def test_an_audit_fills_the_store_of_a_running_node_and_sends_nothing(site, tmp_path):
    save(film(chest()), tmp_path / "films/old.dcm")
    site.start()
    for _ in range(2):
        site.cli("audit", tmp_path / "films", "--store", "--out", tmp_path / "out")
    site.forward(follow_up := film(retaken(1), on=9))
    assert (verdicts(*site.results(follow_up)), len(site.store.studies.latest(9)), site.json("status")[0]["films"]) == (
        ["match"],
        1,
        2,
    )
    assert {each.StudyInstanceUID for each in site.pacs.matching(dataset_of())} == {follow_up.StudyInstanceUID}
