import shutil

import pytest

from node.support.errors import NodeError
from storage.errors import StoreError
from storage.store import Store
from tests.support.films import chest, film, retaken
from tests.support.reports import verdicts
from tests.support.site import until

NAME, ID = "Zaphod^Beeblebrox", "ID-4711-0815"


def holds(store, text):
    return any(text in str(store.db.rows(f"SELECT * FROM {table}")) for table in store.db.utils.table_names())


def test_nothing_in_the_data_folder_the_backup_or_the_log_names_the_patient(site, tmp_path):
    about = {"PatientName": NAME, "PatientBirthDate": "19600305", "AccessionNumber": "ACC-998877"}
    site.serve().forward(first := film(chest(), ID, **about), film(chest(), ID, PixelData=b"cut off!", **about))
    site.pacs.stop()
    site.send(film(chest(), ID, on=9, **about))
    until(lambda: site.json("alerts", "list"))
    site.cli("backup", tmp_path / "backup")
    files = [path for path in (*site.config.data_dir.rglob("*"), tmp_path / "backup", site.log) if path.is_file()]
    assert len(site.store.spool.names()) >= 2
    for secret in (
        b"Beeblebrox",
        ID.encode(),
        b"ACC-998877",
        b"19600305",
        first.StudyInstanceUID.encode(),
        first.PixelData[9000:9032],
    ):
        assert not [path for path in files if secret in path.read_bytes()]
    private = (site.config.data_dir, *site.config.data_dir.rglob("*"), site.config.key_path, tmp_path / "backup")
    assert not [path for path in private if path.stat().st_mode & 0o077]


def test_a_backup_of_a_running_node_restores_its_unfinished_work(site, tmp_path):
    site.start().forward(film(chest()))
    site.pacs.stop()
    site.send(waiting := film(retaken(1), on=9))
    site.cli("backup", tmp_path / "backup")
    with pytest.raises(StoreError, match="already running"):
        site.cli("restore", tmp_path / "backup")
    site.stop()
    shutil.rmtree(site.config.data_dir)

    site.cli("restore", tmp_path / "backup")
    site.pacs.start()
    site.start().settle()
    assert verdicts(*site.results(waiting)) == ["match"]


def test_a_bad_backup_changes_nothing(site, tmp_path):
    site.start().forward(film(chest()))
    site.stop()
    site.cli("backup", whole := tmp_path / "whole")
    content = whole.read_bytes()
    for damaged in (b"not a backup", content[:50_000], content[:30_000] + bytes(5000) + content[35_000:]):
        (tmp_path / "bad").write_bytes(damaged)
        with pytest.raises(StoreError):
            site.cli("restore", tmp_path / "bad")
    assert site.json("status")[0]["films"] == 1


def test_a_damaged_database_is_named_and_a_restore_keeps_it_aside(site, tmp_path):
    site.start().forward(film(chest()))
    site.stop()
    site.cli("backup", tmp_path / "backup")
    with (site.config.data_dir / "store.db").open("r+b") as database:
        database.write(bytes(8192))
    with pytest.raises(StoreError, match="run `priorcheck restore`"):
        site.start()
    assert "replaced-" in site.cli("restore", tmp_path / "backup")
    assert site.json("status")[0]["films"] == 1


@pytest.mark.parametrize("folder_lost", [False, True])
def test_a_forgotten_patient_stays_forgotten_after_a_restore(site, tmp_path, folder_lost):
    gone, kept = film(chest(), ID, PatientName=NAME), film(retaken(1), "KEPT")
    site.start().forward(gone, kept, film(chest(), ID, PixelData=b"cut off!"))
    site.cli("show", gone.StudyInstanceUID)
    site.cli("backup", tmp_path / "backup")
    assert holds(site.store, ID)
    assert "Erased 2 images" in site.cli("forget", ID, "--yes")
    assert not any(holds(site.store, text) for text in (ID, NAME, gone.StudyInstanceUID))
    until(lambda: not site.store.spool.names())
    site.forward(copy := film(chest(), "THIRD"))
    assert site.line(copy)["alerts"] == []
    site.stop()

    if folder_lost:
        shutil.rmtree(site.config.data_dir)
    site.cli("restore", tmp_path / "backup")
    with Store(site.config.data_dir, site.config.key_path) as store:
        assert (holds(store, ID), holds(store, "KEPT"), store.spool.names()) == (False, True, set())


def test_forget_does_not_guess_between_issuers(site):
    site.start().forward(film(chest(), IssuerOfPatientID="A"), other := film(retaken(1), IssuerOfPatientID="B"))
    with pytest.raises(NodeError, match="several issuers"):
        site.cli("forget", "P1", "--yes")
    site.cli("forget", "P1", "--issuer", "A", "--yes")
    assert [study["study_instance_uid"] for study in site.json("studies")] == [other.StudyInstanceUID]


def test_the_trail_says_who_saw_and_did_what(site, monkeypatch):
    monkeypatch.setenv("SUDO_USER", "kim")
    site.start().forward(film(chest(), "A"), copy := film(chest(), "B"))
    site.cli("show", copy.StudyInstanceUID)
    site.cli("alerts", "confirm", 1)
    assert [(each["user"], each["action"]) for each in site.json("trail", "--patient", "B")] == [
        ("kim", "confirmed alert"),
        ("kim", "showed study"),
    ]
