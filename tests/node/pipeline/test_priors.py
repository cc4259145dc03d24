import pytest
from pydicom import uid
from pynetdicom.sop_class import Verification

from node.dicom.net.dimse_archive import FIND, GET, MOVE
from tests.support.films import ANN, BETH, LATERAL, chest, film, retaken
from tests.support.pacs import ScriptedPacs
from tests.support.reports import other_object, referenced, verdicts, words
from tests.support.site import Site, until


def uids(datasets):
    return sorted(each.SOPInstanceUID for each in datasets)


@pytest.mark.parametrize("service", [GET, MOVE], ids=["get", "move"])
def test_the_latest_five_are_fetched_once_and_nothing_else(tmp_path, networks, service):
    with ScriptedPacs(services=(Verification, FIND, service)) as pacs, Site(tmp_path, pacs, networks) as site:
        priors = [film(name, on=day) for day, name in enumerate(ANN[:6])]
        scan = other_object(uid.CTImageStorage, film(chest(), on=7), Modality="CT")
        capture = other_object(uid.SecondaryCaptureImageStorage, scan, Modality="OT")
        for dataset in (
            *priors,
            scan,
            capture,
            film(BETH[0], on=99),
            film(BETH[1], "P10", on=8),
            film(BETH[2], "p1", on=8),
        ):
            pacs.add(dataset)
        first, second = film(ANN[6], on=20), film(ANN[7], on=21)
        site.start().forward(first, second)

        assert sorted(pacs.retrieved) == uids(priors[1:])
        assert sorted(referenced(*site.results(first))) == uids([*priors[1:], first])
        assert sorted(site.line(second)["identity"]["priors"]) == uids([*priors[2:], first])
        assert len(site.json("studies")) == len(pacs.offered) == 2


def test_a_study_is_searched_until_its_frontal_film_is_found(site):
    lateral = film(LATERAL, InstanceNumber=1)
    frontal = film(ANN[0], StudyInstanceUID=lateral.StudyInstanceUID, InstanceNumber=2)
    named = film(LATERAL, StudyInstanceUID=lateral.StudyInstanceUID, SeriesDescription="Chest LAT", InstanceNumber=0)
    for dataset in (named, frontal, lateral):
        site.pacs.add(dataset)
    site.start().forward(follow_up := film(ANN[1], on=9))
    assert site.pacs.retrieved == [lateral.SOPInstanceUID, frontal.SOPInstanceUID]
    assert verdicts(*site.results(follow_up)) == ["match"]


def test_an_id_with_a_wildcard_fetches_nobody_elses_films(site):
    site.pacs.add(film(retaken(1), "P1"))
    site.start().forward(subject := film(chest(), "P*", on=9))
    assert (site.pacs.retrieved, verdicts(*site.results(subject))) == ([], ["no_prior"])


def test_a_fetched_prior_that_is_later_forwarded_gets_its_result(site):
    site.pacs.add(prior := film(chest()))
    site.start().forward(film(retaken(1), on=9), prior)
    assert verdicts(*site.results(prior)) == ["no_prior"]
    assert site.json("status")[0]["films"] == 2


def test_a_pacs_that_refuses_queries_is_not_no_priors_and_is_asked_again(site):
    site.pacs.add(film(chest()))
    site.pacs.find_status = 0xA700
    site.start().send(subject := film(retaken(1), on=9))
    (first,) = until(lambda: site.results(subject))
    assert verdicts(first) == ["inconclusive"]
    assert "The PACS could not be asked for priors." in words(first)
    assert "refused a C-FIND with status 0xA700" in site.cli("status")

    site.pacs.find_status = None
    until(lambda: len(site.results(subject)) == 2)
    assert verdicts(site.results(subject)[1]) == ["match"]


def test_a_pacs_that_is_not_to_be_asked_is_not(site):
    site.pacs.add(film(chest()))
    site.start(pacs={"retrieve": "none"}).forward(subject := film(retaken(1), on=9))
    assert (site.pacs.retrieved, verdicts(*site.results(subject))) == ([], ["no_prior"])


def test_a_prior_with_another_birth_date_is_not_silently_taken(site):
    site.pacs.add(film(chest(), PatientBirthDate="19550101"))
    site.start().forward(subject := film(retaken(1), on=9, PatientBirthDate="19600305"))
    (report,) = site.results(subject)
    assert (verdicts(report), referenced(report)) == (["inconclusive"], {subject.SOPInstanceUID})
    assert "another birth date" in words(report)


def test_a_missing_issuer_is_the_sources_own_and_results_copy_the_one_written(site):
    site.start(pacs={"issuer": "GENERAL"}, same_issuers=[["GENERAL", "GH"]])
    site.forward(film(ANN[0]), subject := film(BETH[0], on=9, IssuerOfPatientID="GH"))
    (report,) = site.results(subject)
    assert (verdicts(report), report.IssuerOfPatientID) == (["mismatch"], "GH")


def test_retry_asks_the_pacs_again_and_uses_what_it_finds(site):
    site.start().forward(subject := film(retaken(1), on=9))
    site.pacs.add(film(chest()))
    site.cli("retry", subject.StudyInstanceUID)
    site.settle()
    assert [verdicts(report) for report in site.results(subject)] == [["no_prior"], ["match"]]


def test_the_same_id_at_a_second_pacs_accuses_nobody(site):
    with ScriptedPacs() as second:
        site.start(peers={"second": {"host": "127.0.0.1", "port": second.port, "ae_title": "SECOND"}})
        site.forward(film(ANN[0]))
        site.send(namesake := film(BETH[0], on=9), calling="SECOND")
        site.settle()
        (report,) = second.results(namesake.StudyInstanceUID)
        assert (verdicts(report), referenced(report)) == (["inconclusive"], {namesake.SOPInstanceUID})
