"""Dismissals, the grouping of an alert's parts, and what a review may do under the write lock."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from node.modelops.opening import open_records
from node.records import records as records_module
from node.records.admission import refile
from node.records.questions import SiteQuestions
from storage.alerts import AlertState
from storage.images import Origin
from storage.questions import Label
from storage.store import Store
from tests.support.made_up import Archive, shot
from tests.support.pages import visitor, with_pages, words
from tests.support.site import until

OLD = {"age": 70}


@pytest.fixture
def archive(records):
    return Archive(records)


def dismiss(archive):
    archive.records.review(archive.alerts()[0]["number"], AlertState.DISMISSED, "kim", None)


def test_a_dismissed_age_alert_stays_dismissed_after_a_birthday(archive):
    archive.add(shot("Ann", 0, seen=OLD, PatientAge="030Y"))
    dismiss(archive)
    archive.add(shot("Ann", 1, on=400, seen=OLD, PatientAge="031Y"))
    assert (archive.outcomes(), archive.alerts()) == (["no_prior", "match"], [])


def test_a_dismissal_silences_neither_another_code_nor_another_patient(archive):
    archive.add(shot("Ann", 0, seen=OLD, PatientAge="030Y"))
    dismiss(archive)
    archive.add(shot("Ann", 1, on=9, seen=OLD | {"ap": True}, PatientAge="030Y"))
    archive.add(shot("Beth", 0, "P2", seen=OLD, PatientAge="030Y"))
    assert [alert["reason"] for alert in archive.alerts()] == [
        "The header says PA, but the picture looks AP.",
        "The header's age (30) does not fit the picture.",
    ]


def test_each_code_of_a_dismissed_alert_holds_by_itself_and_only_for_that_view(archive):
    archive.add(shot("Ann", 0, seen=OLD | {"ap": True}, PatientAge="030Y"))
    dismiss(archive)
    archive.add(shot("Ann", 1, on=9, seen=OLD, PatientAge="030Y"))
    archive.add(shot("Ann", 2, on=19, seen=OLD, PatientAge="030Y", ViewPosition="AP"))
    assert [alert["reason"] for alert in archive.alerts()] == ["The header says AP, but the picture looks PA."]


def test_a_half_corrected_swap_is_open_everywhere_until_its_other_film_is_corrected(site):
    archive = Archive(with_pages(site, "ann").node.records)
    archive.add(shot("Ann", 0, "A"), shot("Beth", 0, "B"), shot("Beth", 1, "A", 9), shot("Ann", 1, "B", 9))
    ann, seen = visitor(site, "ann"), []
    for image, owner in zip(map(site.store.images.get, archive.ids[2:]), "BA", strict=True):
        refile(archive.records, image, archive.records.films.header(image).model_copy(update={"patient_id": owner}))
        (listed,) = site.json("alerts", "list", "--all")
        counted = {state: count for state, count in site.json("status")[0]["alerts"].items() if count}
        assert f"{listed['state']} Alert 1" in words(ann.get("/alerts/1"))
        assert (counted, ann.get("/rate").text.count("/?state=")) == ({listed["state"]: 1}, 1)
        seen.append((listed["state"], len(listed["films"])))
    assert seen == [("open", 1), ("corrected", 2)]


def test_intake_can_write_while_a_review_checks_its_film_again(archive, store, monkeypatch):
    archive.add(shot("Ann"), shot("Beth", on=1))
    check_film, written = records_module.check_film, []

    def with_an_arrival(*arguments):
        with ThreadPoolExecutor(1) as intake:
            written.append(intake.submit(store.images.add, "9", "", "9", Origin.FORWARDED, "pacs", 0).result(5))
        return check_film(*arguments)

    monkeypatch.setattr(records_module, "check_film", with_an_arrival)
    dismiss(archive)
    assert (written, archive.outcomes()) == ([3], ["no_prior", "inconclusive"])


def test_a_review_fits_no_classifier(archive, store, monkeypatch):
    archive.add(shot("Ann"), shot("Beth", on=1))
    store.questions.save("port", [Label(archive.ids[0], True, None)], 0)
    fitted = threading.Event()
    monkeypatch.setattr(SiteQuestions, "fit", lambda *_: fitted.set())
    dismiss(archive)
    assert (fitted.is_set(), archive.outcomes()[1]) == (False, "inconclusive")


def test_a_review_that_is_killed_after_its_commit_is_carried_out_by_the_node(site, monkeypatch):
    with Store(site.config.data_dir, site.config.key_path) as store:
        archive = Archive(open_records(site.config, store)[0])
        archive.add(shot("Ann"), shot("Beth", on=1))
        monkeypatch.setattr(archive.records, "recheck", lambda: None)
        dismiss(archive)
        assert archive.outcomes()[1] == "mismatch wrong_patient"
        site.start()
        until(lambda: archive.outcomes()[1] == "inconclusive")


def test_a_film_that_cannot_be_checked_again_is_tried_later_and_holds_up_no_other(archive, store, monkeypatch):
    archive.add(shot("Ann"), shot("Beth", on=1), shot("Carl", 0, "P2"), shot("Dora", 0, "P2", 1))
    check_film = records_module.check_film
    monkeypatch.setattr(
        records_module, "check_film", lambda film, *rest: 1 / 0 if film.id == 2 else check_film(film, *rest)
    )
    dismiss(archive)
    dismiss(archive)
    assert archive.outcomes()[1::2] == ["mismatch wrong_patient", "inconclusive"]
    assert store.rechecks.next_due(float("inf")).image == 2
