"""The record logic, on made-up vectors."""

from dataclasses import replace

import pytest

from models.inference.manifest import Versions
from node.records.admission import refile, withdraw
from node.support.errors import NodeError
from storage.alerts import AlertState
from tests.support import made_up

ANN, BETH, CARL = ([(person, exposure) for exposure in range(3)] for person in ("Ann", "Beth", "Carl"))
MAN = {"PatientSex": "M"}


def film(name, patient="P1", on=0, **attributes):
    return made_up.shot(*name, patient, on, {"male": name in CARL}, **attributes)


class Archive(made_up.Archive):
    def record(self, *names):
        """One patient's films, a day apart."""
        self.add(*(film(name, on=len(self.ids) + place) for place, name in enumerate(names)))


@pytest.fixture
def archive(records):
    return Archive(records)


def test_one_misfile_opens_one_alert_and_is_not_a_prior(archive):
    archive.record(ANN[0], BETH[0], ANN[1])
    assert archive.outcomes() == ["no_prior", "mismatch wrong_patient", "match"]
    assert list(archive.lines()[2]["identity"]["priors"]) == [archive.lines()[0]["sop_instance_uid"]]
    assert len(archive.alerts()) == 1


def test_the_alert_moves_to_the_odd_one_out_and_keeps_its_number(archive):
    archive.record(BETH[0], ANN[0])
    (before,) = archive.alerts()
    archive.record(ANN[1], ANN[2])
    assert archive.outcomes() == ["mismatch wrong_patient", "no_prior", "match", "match"]
    (after,) = archive.alerts()
    assert (after["number"], after["sop_instance_uid"]) == (before["number"], archive.lines()[0]["sop_instance_uid"])


def test_two_misfiles_do_not_outvote_two_right_films(archive):
    archive.record(ANN[0], ANN[1], BETH[0], BETH[1])
    assert archive.outcomes() == ["no_prior", "match", "mismatch wrong_patient", "mismatch wrong_patient"]


def test_a_copy_of_the_misfile_gets_no_vote(archive):
    archive.record(ANN[0], BETH[0], BETH[0])
    assert archive.outcomes() == ["no_prior", "mismatch wrong_patient", "mismatch wrong_patient duplicate"]


def test_a_first_film_that_did_not_fit_the_header_takes_the_blame(archive):
    archive.record(CARL[0])
    assert archive.outcomes() == ["no_prior header"]
    archive.record(ANN[0])
    assert archive.outcomes() == ["mismatch wrong_patient", "no_prior"]
    assert len(archive.alerts()) == 1


def test_a_swap_is_one_alert_that_names_each_owner(archive):
    archive.add(film(ANN[0], "ANN"), film(BETH[0], "BETH"), film(BETH[1], "ANN", on=9), film(ANN[1], "BETH", on=9))
    (alert,) = archive.alerts()
    assert alert["swap"]
    assert [(each["patient_id"], each["likely_patient"]["patient_id"]) for each in alert["films"]] == [
        ("ANN", "BETH"),
        ("BETH", "ANN"),
    ]


def test_two_misfiled_films_of_one_study_are_one_alert(archive):
    first = film(BETH[0], on=9)
    archive.add(film(ANN[0]), first, film(BETH[1], on=9, StudyInstanceUID=first[0].study_instance_uid))
    assert archive.outcomes()[1:] == ["mismatch wrong_patient"] * 2
    assert len(archive.alerts()) == 1


def test_a_copy_under_another_patient_is_found_and_is_no_prior_there(archive):
    archive.add(film(ANN[0], "ANN"), film(ANN[0], "BETH", on=5), film(BETH[0], "BETH", on=9))
    assert archive.outcomes() == ["no_prior", "no_prior duplicate", "no_prior"]
    assert archive.lines()[1]["copy_of"]["patient_id"] == "ANN"


def test_films_without_an_id_are_nobodys_priors(archive):
    archive.add(
        film(ANN[0], ""), film(BETH[0], "", on=5), film(CARL[0], "000000", on=6, **MAN), film(ANN[1], "000000", on=9)
    )
    assert archive.outcomes() == ["no_prior"] * 4


def test_each_issuers_patient_has_a_record_of_their_own(archive):
    archive.add(
        *(
            film(name, on=day, IssuerOfPatientID=issuer)
            for day, (name, issuer) in enumerate([(ANN[0], "A"), (BETH[0], "B"), (ANN[1], "A")])
        )
    )
    assert archive.outcomes() == ["no_prior", "inconclusive", "match"]


def test_a_dismissed_film_is_a_prior_again_and_cannot_be_outvoted(archive):
    archive.record(ANN[0], BETH[0])
    archive.records.review(1, AlertState.DISMISSED, "kim", "lost weight")
    archive.record(BETH[1])
    assert (archive.outcomes(), archive.alerts()) == (["no_prior", "inconclusive", "match"], [])


def test_a_confirmed_alert_stays_where_it_is_until_the_reviewer_changes_their_mind(archive):
    archive.record(ANN[0], BETH[0])
    archive.records.review(1, AlertState.CONFIRMED, "kim", None)
    archive.record(BETH[1])
    assert archive.outcomes() == ["no_prior", "mismatch wrong_patient", "mismatch wrong_patient"]
    archive.records.review(1, AlertState.DISMISSED, "kim", None)
    assert archive.outcomes() == ["no_prior", "inconclusive", "match"]


def test_a_dismissed_header_alert_does_not_come_back_for_that_patient(archive):
    archive.record(CARL[0])
    archive.records.review(1, AlertState.DISMISSED, "kim", None)
    archive.record(CARL[1])
    assert archive.outcomes() == ["no_prior", "match"]


def test_an_unknown_alert_is_an_error(archive):
    with pytest.raises(NodeError, match="there is no alert 7"):
        archive.records.review(7, AlertState.CONFIRMED, "kim", None)


def test_films_of_another_model_are_never_compared(archive):
    archive.record(BETH[0])
    earlier = replace(archive.records.films.load(archive.ids[0]).analysis, versions=Versions("an", "earlier", "one"))
    archive.records.films.save_analysis(archive.ids[0], "P1", earlier)
    archive.record(ANN[0])
    assert archive.outcomes()[1] == "no_prior"


def test_a_film_is_checked_again_when_its_prior_is_withdrawn(archive, store):
    archive.record(BETH[0], ANN[0])
    withdraw(archive.records, store.images.get(archive.ids.pop(0)), "gone")
    assert (archive.outcomes(), archive.alerts(), store.rechecks.next_due(float("inf"))) == (["no_prior"], [], None)


def test_a_refiled_film_leaves_one_record_and_joins_the_other(archive, store):
    archive.add(film(ANN[0], "ANN"), film(ANN[1], "BETH", on=5), film(BETH[0], "BETH", on=9))
    moved = store.images.get(archive.ids[1])
    refile(archive.records, moved, archive.records.films.header(moved).model_copy(update={"patient_id": "ANN"}))
    assert (archive.outcomes(), archive.alerts()) == (["no_prior", "match", "no_prior"], [])
    owners = {hit.image: hit.owner for hit in archive.records.site.index.nearest(made_up.vector(*ANN[1])[None], 9)}
    assert owners == dict(zip(archive.ids, ("patient ANN", "patient ANN", "patient BETH"), strict=True))


def test_a_copy_stops_alerting_once_its_original_is_withdrawn(archive, store):
    archive.add(film(ANN[0], "ANN"), film(ANN[0], "BETH", on=5))
    withdraw(archive.records, store.images.get(archive.ids.pop(0)), "gone")
    assert (archive.outcomes(), archive.alerts()) == (["no_prior"], [])
