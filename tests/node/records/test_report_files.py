import contextlib
from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from node.dicom.files.structured import read_report
from node.dicom.files.values import dataset_of
from node.domain.film import Header
from node.hl7.messages import parse_message, reports_in
from node.records.report_files import read_reports, reports_to_match
from node.reports.parser import parse
from node.reports.report import Report, standing
from node.reports.vocabulary import load_vocabulary
from node.support.errors import NodeError
from tests.support.films import chest, film, save
from tests.support.hl7_messages import oru, segment, structured


def of(message, encoding="utf-8"):
    return reports_in(parse_message(message.encode(encoding)))


def findings(report):
    return parse(report.text, load_vocabulary()).findings


def test_a_message_gives_its_text_its_patient_and_its_study(caplog):
    text = r"PA & lateral ^ views\.br\No \H\effusion\N\.~Left\right \T\ \Zx\ mass\X0A\é"
    message = oru(text, "P1^^^HOSP&1.2&ISO^MR~99^^^NHS", f3="F3^RIS", f31="R05^Cough") + "\rZDS|1.2.3^RIS"
    for (report,) in (
        of(message),
        of(message.replace("\r", "\n")),
        of(message.replace("2.5", "2.5||||||8859/1"), "latin-1"),
    ):
        assert report.text == "PA & lateral ^ views\nNo effusion.\nLeft\\right & \\Zx\\ mass\né"
        assert report.patients == {"P1": "HOSP", "99": "NHS"}
        assert (report.accessions, report.study, report.reason, report.sex) == (("A1", "F3"), "1.2.3", "Cough", "F")
    assert not caplog.records


def test_sections_may_be_coded_and_orders_may_share_a_text():
    pieces = ("HX^History", "Mass?"), ("71046&GDT^Chest", "Left opacity."), ("71046&IMP^Chest", "Pneumonia.")
    segments = [segment("OBX", f2="TX", f3=code, f5=words, f11="F") for code, words in pieces]
    orders = [segment("OBR", f18=accession, f25="F") for accession in ("A2", "A3")]
    first, second = of(
        "\r".join([oru("No effusion."), *orders, *segments, segment("OBX", f2="ED", f5="^PDF^^Base64^JV")])
    )
    assert (first.accessions, second.accessions) == (("A1",), ("A2", "A3"))
    assert [(each.finding, each.section) for each in parse(second.text, load_vocabulary()).statements] == [
        ("opacity", "findings"),
        ("pneumonia", "impression"),
    ]


@given(
    st.lists(st.tuples(st.integers(0, 190), st.sampled_from([*"|^~\\&\r\nA\0", "OBR|", "PID|", "OBX", ""])), max_size=8)
)
def test_a_damaged_message_is_read_or_refused(changes):
    message = oru("No effusion.", f22="20240301")
    for place, piece in changes:
        message = message[:place] + piece + message[place + 1 :]
    with contextlib.suppress(NodeError):
        assert all(report.patients for report in of(message))


def test_only_a_radiologists_signed_structured_report_is_one():
    image = film(chest(), AccessionNumber="A1")
    report = read_report(structured(image, "No pneumothorax.", "Cardiomegaly."))
    assert findings(report) == {"pneumothorax": "absent", "cardiomegaly": "present"}
    assert (report.patients, report.accessions, report.study) == ({"P1": ""}, ("A1",), image.StudyInstanceUID)
    product, device = structured(image, "Opacity."), structured(image, "Opacity.")
    product.SeriesDescription = "AI results"
    device.ContentSequence[0].ConceptNameCodeSequence = [
        dataset_of(CodeValue="121012", CodeMeaning="Device Observer UID")
    ]
    others = [structured(image, "Opacity.", title=(code, "DCM", "Report")) for code in ("113701", "112000", "126000")]
    assert [
        read_report(each) for each in (image, structured(image, "Mass.", signed=False), product, device, *others)
    ] == [None] * 7


def test_a_report_is_about_a_study_only_with_its_patient_and_no_other_issuer():
    header = Header(sop_instance_uid="1", study_instance_uid="1.2", accession_number="A1", patient_id="P1", issuer="H")
    cases = [
        ({"patients": {"P1": ""}, "accessions": ("A1",)}, True),
        ({"patients": {"P1": "X"}, "accessions": ("A1",)}, False),
        ({"patients": {"P1": "X"}, "study": "1.2"}, True),
        ({"patients": {"P2": ""}, "study": "1.2", "accessions": ("A1",)}, False),
        ({"patients": {"P1": "H"}, "accessions": ("A2",)}, False),
    ]
    assert [Report(text="", **keys).is_about(header) for keys, _ in cases] == [about for _, about in cases]


@pytest.mark.parametrize(
    ("text", "addendum", "expected"),
    [
        ("FINDINGS: Effusion.", False, {"effusion": "present"}),
        ("Effusion.", True, {"effusion": "present", "mass": "present"}),
        ("Addendum: effusion.", False, {"effusion": "present", "mass": "present"}),
        ("ADDENDUM\nIMPRESSION: Effusion.", True, {"effusion": "present", "mass": "present"}),
        ("IMPRESSION: No mass.", True, {"effusion": "absent", "mass": "absent"}),
        ("ADDENDUM: no mass.\nFINDINGS: Mass. No effusion.", True, {"effusion": "absent", "mass": "absent"}),
        ("The ward was telephoned.", False, {"effusion": "absent", "mass": "present"}),
        ("Cardiomegaly.\nAddendum: effusion.", False, {"cardiomegaly": "present", "effusion": "present"}),
        ("", False, {"effusion": "absent", "mass": "present"}),
    ],
)
def test_a_later_version_replaces_what_it_amends_whichever_comes_first(text, addendum, expected):
    first = Report(text="FINDINGS: Mass. No effusion.", signed=date(2024, 1, 1))
    later = Report(text=text, addendum=addendum, signed=date(2024, 1, 2))
    for order in ([first, later], [later, first]):
        assert findings(standing(order, load_vocabulary())) == expected


def test_files_of_every_kind_are_read(tmp_path):
    (tmp_path / "A1.txt").write_text("\ufeffMass.")
    (tmp_path / "b.hl7").write_text(
        "\n".join(oru("Mass.", accession=each) for each in ("A2", "A3")).replace("\r", "\r\n")
    )
    (tmp_path / "c.csv").write_text(
        'Patient ID;Accession Number;Status;Indication;Findings\nP1;A4;Final;Effusion;"Clear\nlungs. Mass."\n'
        "P1;A5;draft;;Mass.\n"
    )
    save(structured(film(chest(), AccessionNumber="A6"), "Mass."), tmp_path / "d")
    reports = list(read_reports([tmp_path]))
    assert [each.accessions for each in reports] == [("A1",), ("A2",), ("A3",), ("A4",), ("A6",)]
    assert all(findings(each)["mass"] == "present" and "effusion" not in findings(each) for each in reports)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", b"accession,words\nA1,Mass.", "`text`"),
        ("a.txt", "Mass.".encode("utf-16"), "UTF-8"),
        ("a.hl7", oru("Mass.", patient="").encode(), "PID-3"),
    ],
)
def test_a_bad_file_is_named_with_its_fault(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(NodeError, match=f"{name}.*{message}"):
        list(read_reports([tmp_path]))


def test_a_table_without_studies_cannot_be_matched(tmp_path):
    (tmp_path / "a.csv").write_text("patient_id,order,text\nP1,A1,Mass.")
    with pytest.raises(NodeError, match="`accession`"):
        reports_to_match([tmp_path])
