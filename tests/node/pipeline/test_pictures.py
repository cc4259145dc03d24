import subprocess

import numpy as np
import pytest

from node.dicom.files.values import dataset_of
from node.dicom.net import queries
from node.dicom.net.connect import connect
from tests.support import needs
from tests.support.films import ANN, BETH, CLEAR, EFFUSIONS, THEN_OPACITY, film
from tests.support.ports import reserved_port
from tests.support.reports import current, referenced, words

ONLY_REPORTS = """
[[TransferSyntaxes]]
[Plain]
TransferSyntax1 = LittleEndianExplicit
[[PresentationContexts]]
[Reports]
PresentationContext1 = Comprehensive3DSRStorage\\Plain
[[Profiles]]
[Default]
PresentationContexts = Reports
"""


def objects(pacs, image, modality):
    return pacs.matching(dataset_of(StudyInstanceUID=image.StudyInstanceUID, Modality=modality))


def tracks(report):
    return {
        item.UID
        for element in report.iterall()
        if element.keyword == "ContentSequence"
        for item in element.value
        if item.ConceptNameCodeSequence[0].CodeValue == "112040"
    }


def test_a_finding_brings_a_picture_and_a_presentation_state_and_a_clear_study_neither(site, pacs):
    before, after = film(CLEAR), film(THEN_OPACITY, on=40)
    site.start().forward(before, after)
    assert objects(pacs, before, "OT") == objects(pacs, before, "PR") == []
    (picture,), (state,), line = objects(pacs, after, "OT"), objects(pacs, after, "PR"), site.line(after)
    assert referenced(picture) == {after.SOPInstanceUID, before.SOPInstanceUID}
    assert state.GraphicAnnotationSequence[0].GraphicObjectSequence[0].GraphicData[:2] == line["findings"][0]["box"][:2]
    assert (line["findings"][0]["change"], line["compared_with"]) == ("new", before.SOPInstanceUID)
    assert "Since the film of 2024-01-01: 1 new" in words(site.results(after)[0])
    assert [each["kind"] for each in line["results"]] == ["report", "picture", "presentation"]
    kept = site.store.results.of_study(after.StudyInstanceUID)
    assert [bool(site.store.results.content(each.id)) for each in kept] == [True, False, True]


def test_the_picture_of_a_mismatch_shows_no_prior(site, pacs):
    wrong = film(BETH[0], on=9)
    site.start().forward(film(ANN[0]), wrong)
    (picture,) = objects(pacs, wrong, "OT")
    assert referenced(picture) == {wrong.SOPInstanceUID}
    # Beside the film there are only words.
    assert np.median(picture.pixel_array[:, picture.Columns // 2 :]) == 0
    assert picture.Columns > 1.8 * picture.Rows


def test_a_finding_keeps_its_tracking_uid_from_study_to_study(site):
    images = [film(name, on=day) for day, name in enumerate(EFFUSIONS)]
    site.start().forward(*images)
    first, _, last = ({each["tracking_uid"] for each in site.line(image)["findings"]} for image in images)
    assert len(first) == 2
    assert first == last <= tracks(site.results(images[2])[0])


def test_what_has_gone_is_listed_once_its_prior_comes(site):
    later, earlier = film(CLEAR, on=40), film(THEN_OPACITY)
    site.start().forward(later, earlier)
    (gone,), (report,) = site.line(later)["resolved"], current(site.results(later))
    assert "No longer detected: opacity, right upper zone" in words(report)
    assert gone["tracking_uid"] in tracks(report) & tracks(site.results(earlier)[0])
    assert site.line(earlier)["findings"][0]["change"] is None


@pytest.mark.parametrize(("picture", "name", "count"), [("always", CLEAR, 1), ("never", THEN_OPACITY, 0)])
def test_the_settings_choose_what_goes_with_the_report(site, pacs, picture, name, count):
    site.start(picture=picture, presentation_state=False).forward(image := film(name))
    assert [len(objects(pacs, image, modality)) for modality in ("SR", "OT", "PR")] == [1, count, 0]


def test_a_pacs_that_takes_only_reports_holds_nothing_up(site, tmp_path):
    (tmp_path / "profile").write_text(ONLY_REPORTS)
    command = [needs.program("storescp"), "-xf", "profile", "Default", str(port := reserved_port())]
    archive = site.enter_context(subprocess.Popen(command, cwd=tmp_path))
    site.callback(archive.kill)
    site.start(pacs={"port": port, "retrieve": "none"}).forward(image := film(THEN_OPACITY))
    assert (len(list(tmp_path.glob("SR*"))), site.study(image).state) == (1, "done")
    assert [each["deliveries"][0]["state"] for each in site.line(image)["results"]] == [
        "sent",
        "not taken",
        "not taken",
    ]


def test_our_own_picture_is_never_taken_for_a_radiograph_of_the_study(site):
    site.start().forward(image := film(THEN_OPACITY))
    with connect(site.config, "pacs") as archive:
        (study,) = queries.studies_of_patient(archive, image.PatientID)
        assert [each.uid for each in queries.radiographs(archive, study)] == [image.SOPInstanceUID]
