import re
import subprocess

import pytest
from pydicom import dcmread

from node.checks.film import check_film
from node.dicom.files.reader import read_contents
from node.dicom.files.values import dataset_of
from node.domain.film import Film
from node.domain.result import CheckedFilm
from node.results.structured_report import Predecessor, build_report
from tests.support import needs
from tests.support.films import ANN, BETH, CLEAR, EFFUSIONS, ONE_BOX, THEN_OPACITY, chest, film, save

# PixelMed applies TID 1410 to every group of a report that has exactly one image region.
KNOWN_FALSE_ERROR = re.compile(r"Template 1410 .*Row (5|7)\]")


def complaints(report, tmp_path):
    path = save(report, tmp_path / "report.dcm")
    jar = needs.file("/usr/share/java/pixelmed.jar", "PixelMed")
    unlimited = [f"-Djdk.xml.xpath{limit}Limit=0" for limit in ("TotalOp", "ExprOp", "ExprGrp")]
    commands = [
        [needs.program("dciodvfy"), path],
        [needs.program("dsrdump"), path],
        [
            needs.program("java"),
            *unlimited,
            "-XX:TieredStopAtLevel=1",
            "-cp",
            jar,
            "com.pixelmed.validate.DicomSRValidator",
            path,
        ],
    ]
    ran = [subprocess.run(command, capture_output=True, text=True, errors="replace") for command in commands]
    said = "\n".join(each.stdout + each.stderr for each in ran)
    assert "Comprehensive" in ran[0].stderr
    assert "Imaging Measurement Report" in ran[1].stdout
    assert "Root Template Validation Complete" in ran[2].stdout + ran[2].stderr
    return [line for line in said.splitlines() if re.match(r"Error|E:|F:|.*Exception", line)]


def report_on(manifest, context, subject, *priors, **options):
    result = check_film(subject, priors, context)
    return result, build_report(
        [CheckedFilm(1, subject.header, result, [prior.header for prior in priors])], manifest, **options
    )


@pytest.mark.parametrize(
    ("image", "priors", "boxes", "verdict"),
    [
        (ANN[0], [], 0, "no_prior"),
        (ANN[2], ANN[:2], 0, "match"),
        (BETH[0], ANN[:1], 0, "mismatch"),
        (EFFUSIONS[1], EFFUSIONS[:1], 2, "match"),
        (CLEAR, [THEN_OPACITY], 0, "match"),
        (ONE_BOX, [], 1, "no_prior"),
    ],
)
def test_each_shape_of_report_is_valid(manifest, context, film_of, tmp_path, image, priors, boxes, verdict):
    result, report = report_on(manifest, context, film_of(film(image, on=9)), *(film_of(film(name)) for name in priors))
    assert (len(result.findings), result.identity.verdict) == (boxes, verdict)
    assert [line for line in complaints(report, tmp_path) if not (boxes == 1 and KNOWN_FALSE_ERROR.search(line))] == []


@pytest.mark.parametrize("three_d", [True, False])
def test_a_superseding_report_with_many_boxes_and_odd_values_is_valid(manifest, context, film_of, tmp_path, three_d):
    issuer = dataset_of(UniversalEntityID="1.2.3", UniversalEntityIDType="ISO")
    odd = {"PatientSex": "U", "StudyID": "x" * 40, "PatientName": "a^b^c^d^e^f^g", "StudyDescription": "two\nlines"}
    subject = film_of(
        film(chest()[:, ::-1], IssuerOfPatientID="Süd", IssuerOfPatientIDQualifiersSequence=[issuer], **odd)
    )
    result, report = report_on(
        manifest, context, subject, predecessor=Predecessor("1.2.3", "1.2.4", 1), three_d=three_d
    )
    assert len(result.findings) > 2
    assert complaints(report, tmp_path) == []


@pytest.mark.parametrize("name", ["chest_canon_dx_j2k", "chest_fuji_cr_no_header", "chest_philips_cr_j2k_lossy"])
def test_reports_on_makers_headers_are_valid(manifest, context, analyser, tmp_path, name):
    contents = read_contents(needs.data(f"dicom/{name}.dcm"))
    result, report = report_on(manifest, context, Film(1, contents.header, *analyser.analyse([contents.image])))
    assert [
        line
        for line in complaints(report, tmp_path)
        if not (len(result.findings) == 1 and KNOWN_FALSE_ERROR.search(line))
    ] == []


@pytest.mark.parametrize("name", ["Arab", "Fren", "Germ", "Greek", "H31", "H32", "Hbrw", "I2", "Russ", "X1", "X2"])
def test_a_name_in_any_character_set_reaches_a_valid_report(manifest, context, film_of, tmp_path, name):
    named = dcmread(needs.data(f"dicom/charset/chr{name}.dcm"))
    subject = film_of(film(ANN[0], SpecificCharacterSet=named.SpecificCharacterSet, PatientName=named.PatientName))
    _, report = report_on(manifest, context, subject)
    assert complaints(report, tmp_path) == []
    assert dcmread(tmp_path / "report.dcm").PatientName == str(named.PatientName)
