from datetime import date, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydicom import Dataset
from pydicom.datadict import dictionary_VR
from pydicom.dataelem import RawDataElement
from pydicom.tag import Tag

from node.dicom.files.header import can_be_referred_to, read_header
from node.dicom.files.selection import why_not_a_film
from node.dicom.files.values import encode
from node.domain.film import Header
from node.domain.result import CheckedFilm, Finding, Identity, Result, Verdict
from node.results.presentation import build_presentation
from node.results.structured_report import build_report

UIDS = {"SOPClassUID": "1.2.840.10008.5.1.4.1.1.1", "SOPInstanceUID": "1.2.3"}
KEYWORDS = (
    "SOPClassUID StudyInstanceUID SeriesInstanceUID "
    "PatientID PatientName PatientBirthDate PatientSex PatientAge IssuerOfPatientID StudyDate StudyTime StudyID "
    "AcquisitionDate AcquisitionTime AcquisitionDateTime AccessionNumber ViewPosition StationName Rows Modality "
    "NumberOfFrames ImageType StudyDescription ReferringPhysicianName SpecificCharacterSet "
    "IssuerOfPatientIDQualifiersSequence"
)


def as_stored(**written):
    """A data set as it comes from a file, with nothing checked or converted yet."""
    dataset = Dataset()
    for keyword, content in (UIDS | written).items():
        raw = content.encode() if isinstance(content, str) else content
        dataset._dict[Tag(keyword)] = RawDataElement(
            Tag(keyword), dictionary_VR(keyword), len(raw), raw, 0, False, True
        )
    return dataset


@pytest.mark.parametrize(
    ("written", "facts"),
    [
        (
            {"StudyDate": "1995.05.01", "StudyTime": "15:26:10"},
            {"acquired": datetime(1995, 5, 1, 15, 26, 10), "timed": True},
        ),
        (
            {"StudyDate": "20240101", "AcquisitionDateTime": "20240102083000.5+0100"},
            {"acquired": datetime(2024, 1, 2, 8, 30)},
        ),
        ({"StudyDate": "20240101", "AcquisitionDate": "20040826"}, {"acquired": datetime(2024, 1, 1), "timed": False}),
        ({"StudyDate": "20241341"}, {"acquired": None}),
        ({"PatientAge": "018M"}, {"age": 1.5}),
        ({"PatientAge": "000Y"}, {"age": None}),
        ({"PatientAge": "412Y"}, {"age": None}),
        ({"PatientBirthDate": "19600101", "StudyDate": "20200101"}, {"age": 60, "birth_date": date(1960, 1, 1)}),
        (
            {"PatientBirthDate": "19000101", "StudyDate": "20100101", "PatientAge": "110Y"},
            {"age": None, "birth_date": None},
        ),
        ({"PatientBirthDate": "00000000", "PatientAge": "40"}, {"age": 40, "birth_date": None}),
        (
            {"PatientName": "UNKNOWN^MALE", "PatientBirthDate": "19800101", "PatientAge": "040Y"},
            {"age": None, "birth_date": None},
        ),
        ({"PatientSex": "O", "ViewPosition": "pa "}, {"sex": None, "view": "PA"}),
        ({"PatientID": " 007 "}, {"patient_key": "007"}),
        ({"PatientID": "000000"}, {"patient_key": None}),
        ({"PatientID": "unknown"}, {"patient_key": None}),
    ],
)
def test_a_header_gives_only_what_it_really_says(written, facts):
    header = read_header(as_stored(**written))
    assert {name: getattr(header, name) for name in facts} == facts


VALUES = st.one_of(st.binary(max_size=24), st.text(max_size=70), st.text("0123456789.:-YMD^=\\ ", max_size=16))


DISPLAY = "WindowCenter WindowWidth RescaleSlope RescaleIntercept PixelSpacing PixelAspectRatio VOILUTSequence"
NUMBERS = st.lists(st.floats() | st.integers(), max_size=3).map(lambda found: "\\".join(map(str, found)))


@given(
    st.dictionaries(st.sampled_from(KEYWORDS.split()), VALUES, min_size=4),
    st.dictionaries(st.sampled_from(DISPLAY.split()), NUMBERS | VALUES, min_size=4),
)
def test_any_header_can_be_read_stored_and_reported_on(manifest, written, shown):
    dataset = as_stored(**written | shown)
    why_not_a_film(dataset)
    header = read_header(dataset)
    assert Header.model_validate_json(header.model_dump_json()) == header
    if not can_be_referred_to(header):
        return
    finding = Finding(label="mass", probability=0.9, box=(1, 1, 9, 9), side=None, zone="upper", tracking_uid="1.2")
    checked = CheckedFilm(1, header, Result(identity=Identity(verdict=Verdict.NO_PRIOR), findings=[finding]), [])
    report = build_report([checked], manifest)
    assert read_header(report).patient_id == header.patient_id
    assert encode(report)
    assert encode(build_presentation(report, 1, checked))
