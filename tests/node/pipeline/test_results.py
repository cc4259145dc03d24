import copy
import time

from pydicom import uid

from node.dicom.files.values import encode
from tests.support.films import ANN, BETH, LATERAL, chest, film, retaken
from tests.support.reports import referenced, rejection_note, verdicts
from tests.support.site import until


def descriptions(site, dataset):
    return [report.SeriesDescription.removeprefix("Automated QA: ") for report in site.results(dataset)]


def under(dataset, patient):
    moved = copy.deepcopy(dataset)
    moved.PatientID = patient
    return moved


def test_the_result_is_an_unverified_report_in_a_new_series_of_the_study(site, manifest):
    site.start().forward(image := film(chest(), AccessionNumber="A1", PatientName="Müller^Jörg"))
    (report,) = site.results(image)
    assert (report.SOPClassUID, report.VerificationFlag) == (uid.Comprehensive3DSRStorage, "UNVERIFIED")
    assert (report.PatientID, report.PatientName, report.AccessionNumber) == ("P1", "Müller^Jörg", "A1")
    assert report.SeriesInstanceUID != image.SeriesInstanceUID
    assert report.ContentTemplateSequence[0].TemplateIdentifier == "1500"
    assert [each.SoftwareVersions for each in report.ContributingEquipmentSequence] == manifest.version.split("-")
    assert site.json("show", "A1")[0]["results"][0]["sop_instance_uid"] == report.SOPInstanceUID
    until(lambda: not site.store.spool.names())


def test_a_radiograph_of_a_makers_private_class_gets_its_result(site):
    site.start().forward(image := film(chest(), SOPClassUID="1.2.3.4.5"))
    (report,) = site.results(image)
    assert {element.value for element in report.iterall() if element.keyword == "ReferencedSOPClassUID"} == {
        "1.2.3.4.5"
    }


def test_a_study_is_analysed_on_arrival_and_gets_one_result_once_quiet(site):
    first = film(ANN[0])
    same = {"StudyInstanceUID": first.StudyInstanceUID}
    site.start(quiet_seconds=3600).send(first)
    until(lambda: site.study(first).state == "sending")
    assert site.line(first)["identity"]["verdict"] == "no_prior"
    site.send(film(LATERAL, **same), film(chest(), PixelData=b"cut off!", **same), film(BETH[0], **same))
    until(lambda: site.study(first).state == "sending")
    assert site.results(first) == []

    site.store.db.execute("UPDATE studies SET last_at = ? WHERE uid = ?", time.time() - 3600, first.StudyInstanceUID)
    site.settle()
    assert [verdicts(report) for report in site.results(first)] == [["no_prior", "mismatch"]]
    assert [line["status"] for line in site.json("show", first.StudyInstanceUID)] == [
        "analysed",
        "skipped",
        "unreadable",
        "analysed",
    ]
    assert site.study(first).reason.startswith("1 of 4 images unreadable")


def test_a_broken_file_fails_once_and_is_kept_for_retry(site):
    site.start().forward(broken := film(chest(), PixelData=b"cut off!"))
    assert site.study(broken).state == "failed"
    site.cli("retry", broken.StudyInstanceUID)
    site.settle()
    assert (site.study(broken).state, len(site.store.spool.names())) == ("failed", 1)
    site.forward(film(chest(), StudyInstanceUID=broken.StudyInstanceUID, SOPInstanceUID=broken.SOPInstanceUID))
    assert (site.study(broken).state, site.study(broken).reason) == ("done", None)


def test_a_repeat_or_our_own_result_coming_back_changes_nothing(site):
    site.start().forward(image := film(chest()), image)
    revision = site.study(image).revision
    site.send(*(ours := [each for each in site.pacs.instances.values() if each is not image]))
    assert len(ours) == 3
    assert site.study(image).revision == revision
    assert (len(site.pacs.offered), len(site.json("show", image.StudyInstanceUID))) == (1, 1)


def test_a_broken_repeat_does_not_destroy_the_film(site):
    image = film(chest())
    broken = copy.deepcopy(image)
    broken.PixelData = b"cut off!"
    site.start().forward(image, broken)
    assert (site.study(image).state, site.json("status")[0]["films"], len(site.pacs.offered)) == ("done", 1, 1)


def test_a_second_processing_adds_nothing_to_the_result(site):
    image = film(chest())
    site.start().forward(image, film(chest() // 2, StudyInstanceUID=image.StudyInstanceUID))
    assert [verdicts(report) for report in site.results(image)] == [["no_prior"]]


def test_a_late_prior_supersedes_only_if_the_outcome_changes(site):
    latest = film(ANN[2], on=20)
    site.start().forward(latest, film(ANN[1], on=10), film(ANN[0], on=0))
    old, new = site.results(latest)
    assert descriptions(site, latest) == ["no alerts, no prior", "no alerts (replaces result 1)"]
    assert new.SeriesInstanceUID != old.SeriesInstanceUID
    assert old.SOPInstanceUID in referenced(new.PredecessorDocumentsSequence[0])


def test_a_dismissed_alert_is_superseded(site):
    site.start().forward(film(ANN[0]), accused := film(BETH[0], on=9))
    (alert,) = site.json("alerts", "list")
    site.cli("alerts", "dismiss", alert["number"], "--note", "asked the ward")
    site.settle()
    assert descriptions(site, accused) == ["verify identity", "no alerts, inconclusive (replaces result 1)"]
    assert [(each["state"], each["note"]) for each in site.json("alerts", "list", "--all")] == [
        ("dismissed", "asked the ward")
    ]


def test_when_the_alert_moves_both_studies_get_a_new_result(site):
    odd, accused = film(BETH[0]), film(ANN[0], on=5)
    site.start().forward(odd, accused, last := film(ANN[1], on=9))
    assert descriptions(site, odd) == ["no alerts, no prior", "verify identity (replaces result 1)"]
    assert descriptions(site, accused) == ["verify identity", "no alerts, no prior (replaces result 1)"]
    assert descriptions(site, last) == ["no alerts"]


def test_a_result_names_and_refers_to_no_other_patient(site):
    theirs = film(BETH[0], "SOMEONE-ELSE")
    site.start().forward(theirs, film(ANN[0]), misfiled := film(BETH[0], on=9))
    line, (report,) = site.line(misfiled), site.results(misfiled)
    assert (line["alerts"], line["likely_patient"]["patient_id"]) == (["wrong_patient", "duplicate"], "SOMEONE-ELSE")
    assert not [
        each
        for each in (theirs.PatientID, theirs.SOPInstanceUID, theirs.StudyInstanceUID)
        if each.encode() in encode(report)
    ]


def test_an_instance_that_comes_again_under_its_owner_is_refiled_and_is_no_copy(site):
    misfiled = film(BETH[1], "ANN", on=9)
    site.start().forward(film(ANN[0], "ANN"), film(BETH[0], "BETH"), misfiled, under(misfiled, "BETH"))
    old, new = site.results(misfiled)
    assert [(each.PatientID, verdicts(each)) for each in (old, new)] == [("ANN", ["mismatch"]), ("BETH", ["match"])]
    assert new.SeriesDescription == "Automated QA: no alerts (replaces result 1)"
    assert [each["state"] for each in site.json("alerts", "list", "--all")] == ["corrected"]


def test_the_pacs_is_asked_who_owns_the_prior_before_an_alert(site):
    site.start().forward(misfiled := film(BETH[0], "ANN"))
    site.pacs.add(under(misfiled, "BETH"))
    site.forward(right := film(ANN[0], "ANN", on=9))
    assert (descriptions(site, right), site.json("alerts", "list", "--all")) == (["no alerts, no prior"], [])
    assert site.line(misfiled)["patient_id"] == "BETH"


def test_a_film_that_the_pacs_has_deleted_is_no_original_of_a_copy(site):
    site.start().forward(misfiled := film(BETH[0], "ANN"))
    del site.pacs.instances[misfiled.SOPInstanceUID]
    site.forward(corrected := film(BETH[0], "BETH"))
    assert descriptions(site, corrected) == ["no alerts, no prior"]


def test_a_prior_that_the_pacs_never_listed_still_counts(site):
    site.start().send(film(ANN[0]))
    site.settle()
    site.forward(misfiled := film(BETH[0], on=9))
    assert descriptions(site, misfiled) == ["verify identity"]


def test_a_rejection_note_removes_the_prior_for_good(site):
    wrong, accused = film(BETH[0]), film(ANN[0], on=9)
    site.start().forward(wrong, accused, rejection_note(wrong), wrong)
    assert descriptions(site, accused) == ["verify identity", "no alerts, no prior (replaces result 1)"]
    assert (site.json("alerts", "list"), site.json("status")[0]["films"]) == ([], 1)


def test_silent_mode_checks_and_records_but_sends_nothing(site):
    site.start(silent=True).forward(film(ANN[0]), misfiled := film(BETH[0], on=9))
    assert (site.pacs.offered, site.study(misfiled).reason) == ([], "nothing was sent: silent mode")
    assert "1 of 2 films (50.00%)" in site.cli("status")
    site.stop()
    site.start(silent=False).cli("retry", misfiled.StudyInstanceUID)
    site.settle()
    assert (descriptions(site, misfiled), len(site.pacs.offered)) == (["verify identity"], 1)


def test_an_old_study_is_checked_and_becomes_a_prior_but_gets_no_result(site):
    old, new = film(chest()), film(retaken(1), StudyDate=time.strftime("%Y%m%d"))
    site.start(max_age_days=30).forward(old, new)
    assert (site.results(old), verdicts(*site.results(new))) == ([], ["match"])
    assert site.study(old).reason == "nothing was sent: it is older than 30 days"
