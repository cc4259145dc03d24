import pytest

from tests.support.films import ANN, BETH, film, save
from tests.support.peers import Orthanc, certificate, storescu
from tests.support.reports import referenced, verdicts
from tests.support.site import Site, until


@pytest.fixture
def site(tmp_path, networks):
    with Site(tmp_path, Orthanc(tmp_path), networks) as configured:
        yield configured


def result_of(site, dataset):
    (report,) = until(lambda: site.results(dataset))
    site.settle()
    return report


@pytest.mark.parametrize("way", ["get", "move", "dicomweb"])
def test_the_prior_is_fetched_and_the_pacs_gets_the_verdict(site, tmp_path, way):
    orthanc = site.pacs
    prior, follow_up, misfiled = film(ANN[0]), film(ANN[1], on=30), film(BETH[0], on=60)
    site.enter_context(orthanc.run())
    orthanc.add(prior)
    site.start(pacs={"url": f"{orthanc.url}/dicom-web"} if way == "dicomweb" else {"retrieve": way})

    storescu(orthanc.port, save(follow_up, tmp_path / "follow-up.dcm"))
    report = result_of(site, follow_up)
    assert verdicts(report) == ["match"]
    assert referenced(report) == {prior.SOPInstanceUID, follow_up.SOPInstanceUID}

    storescu(orthanc.port, save(misfiled, tmp_path / "misfiled.dcm"))
    report = result_of(site, misfiled)
    assert (verdicts(report), report.SeriesDescription) == (["mismatch"], "Automated QA: verify identity")

    until(lambda: all(job["State"] == "Success" for job in orthanc.http.get(f"{orthanc.url}/jobs?expand").json()))
    assert site.results(prior) == []
    assert len(site.json("studies")) == 2
    assert len(site.json("show", follow_up.StudyInstanceUID)) == 1
    assert {each["status"] for each in site.json("doctor")} == {"ok"}


def test_a_prior_that_the_pacs_has_moved_to_its_owner_raises_no_alert(site):
    orthanc, misfiled, right = site.pacs, film(BETH[0], "P1"), film(ANN[0], "P1", on=30)
    site.enter_context(orthanc.run())
    site.start()
    orthanc.push(misfiled)
    result_of(site, misfiled)
    orthanc.http.delete(f"{orthanc.url}/instances/{orthanc.add(misfiled)['ID']}").raise_for_status()
    misfiled.PatientID = "P2"
    orthanc.add(misfiled)

    orthanc.push(right)
    assert verdicts(result_of(site, right)) == ["no_prior"]
    assert site.line(misfiled)["patient_id"] == "P2"
    assert site.json("alerts", "list", "--all") == []


def test_a_result_is_done_only_once_the_pacs_commits_to_it(site):
    image = film(ANN[0])
    site.enter_context(site.pacs.run())
    site.start(pacs={"commitment": True})
    site.pacs.push(image)
    result_of(site, image)
    (delivery,) = site.store.outbox.of_result(1)
    assert delivery.state == "sent"
    assert delivery.receipt


def test_the_node_commits_to_no_image_since_it_keeps_none(site):
    orthanc = site.pacs
    site.enter_context(orthanc.run())
    site.start()
    request = {"Resources": [orthanc.add(film(ANN[0]))["ID"]], "StorageCommitment": True}
    transaction = orthanc.http.post(f"{orthanc.url}/modalities/node/store", json=request).json()[
        "StorageCommitmentTransactionUID"
    ]

    def answer():
        return orthanc.http.get(f"{orthanc.url}/storage-commitment/{transaction}").json()

    until(lambda: answer()["Status"] != "Pending")
    assert (answer()["Success"], [each["FailureReason"] for each in answer()["Failures"]]) == ([], [0x0213])


def test_mutual_tls_in_both_directions(site, tmp_path):
    orthanc, ours, theirs = site.pacs, certificate(tmp_path, "node"), certificate(tmp_path, "pacs")
    secured = {
        "DicomTlsCertificate": theirs[0],
        "DicomTlsPrivateKey": theirs[1],
        "DicomTlsTrustedCertificates": ours[0],
    }
    site.enter_context(orthanc.run({"UseDicomTls": True}, DicomTlsEnabled=True, LuaScripts=[], **secured))
    site.start(
        tls={"certificate": ours[0], "key": ours[1], "trusted": theirs[0]}, listen={"tls": True}, pacs={"tls": True}
    )
    orthanc.add(film(ANN[0]))
    orthanc.push(follow_up := film(ANN[1], on=30))
    assert verdicts(result_of(site, follow_up)) == ["match"]


@pytest.mark.parametrize("way", ["get", "move", "dicomweb"])
def test_an_audit_of_the_pacs_writes_to_it_only_when_asked(site, tmp_path, way):
    orthanc = site.pacs
    site.enter_context(orthanc.run(LuaScripts=[]))
    site.configure(pacs={"url": f"{orthanc.url}/dicom-web"} if way == "dicomweb" else {"retrieve": way})
    images = [film(ANN[0], on=0), film(ANN[1], on=1), film(BETH[0], on=2), film(ANN[2], on=40)]
    for image in images:
        orthanc.add(image)
    command = "audit", "--from", "2024-01-01", "--to", "2024-01-05", "--rate", 100, "--out", tmp_path / "out"

    assert [line["alerts"] for line in site.json(*command)] == [[], [], ["wrong_patient"]]
    assert site.results(images[2]) == []
    if way == "get":
        site.cli(*command, "--send")
        site.cli(*command, "--send")
        assert [len(site.results(image)) for image in images] == [0, 0, 1, 0]
