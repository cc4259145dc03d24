import subprocess

import cv2
import numpy as np
import pytest
from pydicom import dcmread

from node.dicom.files.header import read_header
from node.dicom.files.values import dataset_of
from node.domain.result import CheckedFilm, Finding, Identity, Result
from node.results.presentation import build_presentation
from node.results.structured_report import build_report
from tests.support import needs
from tests.support.films import CLEAR, THEN_OPACITY, chest, film, save
from tests.support.site import invoke


def errors(path):
    said = subprocess.run([needs.program("dciodvfy"), path], capture_output=True, text=True, errors="replace").stderr
    assert "SCImage" in said or "PresentationState" in said
    return [line for line in said.splitlines() if line.startswith("Error")]


@pytest.mark.parametrize(("prior_of", "panels"), [("P1", 4), ("P2", 2)])
def test_check_writes_valid_objects_that_show_only_the_patients_own_prior(tmp_path, prior_of, panels):
    image = save(film(THEN_OPACITY, on=9, PatientName="Müller^Jörg", PatientSex="U"), tmp_path / "a.dcm")
    invoke("check", image, "--prior", save(film(CLEAR, prior_of), tmp_path / "b.dcm"), "--out", tmp_path)
    assert errors(tmp_path / "a.sc.dcm") == errors(tmp_path / "a.pr.dcm") == []
    picture = dcmread(tmp_path / "a.sc.dcm")
    assert (picture.PatientName, round(4 * picture.Rows / picture.Columns)) == ("Müller^Jörg", panels)


def table():
    lut = dataset_of()
    lut.add_new("LUTDescriptor", "US", [4096, 0, 16])
    lut.add_new("LUTData", "OW", (np.linspace(0, 1, 4096) ** 2 * 65535).astype("<u2").tobytes())
    return [lut]


@pytest.mark.parametrize(
    ("attributes", "option"),
    [
        ({"WindowCenter": [1500, 900], "WindowWidth": [2000, 100], "PixelSpacing": [0, 0]}, ["+Wi", "1"]),
        ({"PhotometricInterpretation": "MONOCHROME1", "WindowCenter": 2048, "WindowWidth": 3000}, ["+Wi", "1"]),
        ({"RescaleSlope": 0.5, "RescaleIntercept": -100, "WindowCenter": 900, "WindowWidth": 1500}, ["+Wi", "1"]),
        ({"VOILUTSequence": table()}, ["+Wl", "1"]),
    ],
    ids=["window", "inverted", "rescaled", "table"],
)
def test_a_presentation_state_shows_the_film_as_the_film_itself_asks(manifest, tmp_path, attributes, option):
    image = film(chest().astype(np.uint16) * 16, **attributes)
    finding = Finding(label="mass", probability=0.9, box=(9, 9, 99, 99), side=None, zone="upper", tracking_uid="1.2")
    checked = CheckedFilm(1, read_header(image), Result(identity=Identity(verdict="no_prior"), findings=[finding]), [])
    state = save(build_presentation(build_report([checked], manifest), 1, checked), tmp_path / "state.dcm")
    path, plain, presented = save(image, tmp_path / "film.dcm"), tmp_path / "plain.pgm", tmp_path / "presented.pgm"
    subprocess.run([needs.program("dcm2pnm"), *option, path, plain], check=True, capture_output=True)
    subprocess.run([needs.program("dcmp2pgm"), "-p", state, path, presented], check=True, capture_output=True)
    assert errors(state) == []
    assert cv2.absdiff(cv2.imread(str(plain)), cv2.imread(str(presented))).max() <= 2
