"""The faults are simulated, on real films. So that few films need the networks, most borrow another film's outputs."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

from models.imaging.geometry import UPRIGHT, Pose
from models.imaging.pixels import to_png
from models.inference.picture import Picture
from node.dicom.files.header import read_header
from node.records import importing
from node.records.admission import refile, withdraw
from node.records.forgetting import forget
from node.records.lines import stored_line
from node.records.listing import alert_lines
from node.records.records import Records
from storage.alerts import AlertState
from tests.support.faults import blot, label, line, painted, stripes
from tests.support.films import chest, film, labelled, save
from tests.support.site import invoke, lines

DEAD, BLOT = line(0.3), blot(0.35, 0.4, 0.02, 0.4)


def strangers():
    """A film of each of many patients, all of one size."""
    rows = {row.patient: row for row in labelled().split("dev") if row.full_size and row.view == "PA"}
    pictures = (labelled().pixels(row) for row in rows.values() if row.film not in labelled().oddities)
    return (pixels for pixels in pictures if pixels.shape == (384, 384))


class Station:
    def __init__(self, records, outputs):
        self.records, self.store, self._outputs = records, records.store, outputs
        self.ids, self._films, self._random = [], strangers(), np.random.default_rng(0)

    def take(self, count, *paints, patient=None, pose=UPRIGHT, shape=lambda pixels: pixels, name="ROOM1", person=None):
        for pixels in itertools.islice(self._films, count):
            stored, number = shape(painted(pose.apply(pixels), *paints)), len(self.ids)
            picture, vector = Picture.of(stored), self._random.normal(size=256).astype(np.float32)
            vector += 0 if person is None else 2 * person
            analysis = replace(
                self._outputs,
                png=to_png(pose.undo(picture.pixels)),
                crop=picture.crop,
                pose=pose,
                marks=picture.marks,
                identity=replace(self._outputs.identity, vector=vector / np.linalg.norm(vector)),
            )
            owner = f"P{number}" if patient is None else patient
            header = read_header(film(stored, owner, number, StationName=name, PatientSex=None, PatientAge=None))
            self.ids.append(importing.enter(self.records, header, analysis))
            importing.check(self.records, self.ids[-1])

    def alerted(self):
        """The places of the films whose line has a quality alert."""
        images = map(self.store.images.get, self.ids)
        return [
            place
            for place, each in enumerate(images)
            if each and "quality" in stored_line(self.records.films, each)["alerts"]
        ]

    def alerts(self):
        return [each for each in alert_lines(self.records.films, AlertState.OPEN) if each["kind"] == "quality"]

    def review(self, state):
        (alert,) = self.alerts()
        self.records.review(alert["number"], state, "admin", None)


@pytest.fixture
def station(records, film_of):
    return Station(records, film_of(film(chest())).analysis)


@pytest.mark.parametrize("sound", [0, 15])
@pytest.mark.parametrize(
    ("paint", "words"),
    [
        (DEAD, "a dark line at column 115"),
        (stripes(5, 0.02), "stripes 5.0 pixels apart"),
        (BLOT, "a bright blot at column 13"),
    ],
)
def test_a_fault_raises_one_alert_on_one_film_within_twenty(station, paint, words, sound):
    station.take(sound)
    station.take(24, paint)
    (place,), (alert,) = station.alerted(), station.alerts()
    assert sound < place < sound + 20
    assert words in alert["reason"]
    assert alert["station"] == "ROOM1"


def test_a_black_blot_at_a_lungs_edge_is_found_though_its_contrast_varies(station):
    station.take(20, blot(0.28, 0.37, 0.01, -1))
    assert "a dark blot" in station.alerts()[0]["reason"]


def test_the_films_that_show_a_fault_are_given_with_its_place(station):
    station.take(2)
    station.take(10, DEAD)
    films_showing = station.records.detectors.films_showing(station.ids[10])
    assert list(films_showing)[:2] == station.ids[10:]
    assert films_showing == {image: [(109, 0, 121, 384)] for image in station.ids[2:]}
    assert station.records.detectors.films_showing(station.ids[9]) == {}


def test_markers_and_labels_are_no_fault(station):
    station.take(25, label(0.75, 0.25, "L"), label(0.3, 0.75, "AP ERECT", 0.025), label(0.7, 0.6, "R", 0.03, disc=True))
    assert station.alerted() == []


@pytest.mark.parametrize("patient", ["P1", ""])
def test_what_one_patient_carries_is_no_fault(station, patient):
    station.take(14, DEAD, BLOT, patient=patient, person=np.ones(256, np.float32))
    assert station.alerted() == []


def test_films_without_a_station_or_a_patient_are_watched(station):
    station.take(12, DEAD, patient="", name=None)
    assert "stations without a name" in station.alerts()[0]["reason"]


def test_stations_do_not_share_evidence(station):
    station.take(6, DEAD, name="A")
    station.take(6, DEAD, name="B")
    assert station.alerted() == []


def test_a_blot_stays_where_the_detector_has_it_however_the_film_lies(station):
    def collimated(pixels):
        return np.where(np.arange(384) < 50, 0, pixels).astype(np.uint8)

    for _ in range(4):
        station.take(1, BLOT)
        station.take(1, BLOT, pose=Pose(turns=2))
        station.take(1, BLOT, pose=Pose(turns=1), shape=collimated)
        station.take(1, BLOT, shape=lambda pixels: pixels[:350, :360])
    assert len(station.alerted()) == 1


def test_a_second_line_joins_the_open_alert_but_a_blot_has_its_own(station):
    station.take(10, DEAD)
    station.take(14, DEAD, line(0.7, across=True), BLOT)
    assert ["blot" in alert["reason"] for alert in station.alerts()] == [False, True]


def test_a_confirmed_fault_alerts_again_only_after_it_was_mended(station):
    station.take(10, DEAD)
    station.review(AlertState.CONFIRMED)
    station.take(12, DEAD)
    station.take(18)
    assert station.alerts() == []
    station.take(10, DEAD)
    assert len(station.alerts()) == 1


def test_a_dismissal_outlasts_its_film_and_a_restart_but_covers_no_other_place(station):
    station.take(10, DEAD)
    station.review(AlertState.DISMISSED)
    assert station.alerted() == []
    forget(station.records.films, "P8", None, 0)
    station.records = Records(station.records.films, station.records.calibration)
    station.take(5, DEAD)
    assert station.alerts() == []
    station.take(10, DEAD, line(0.6))
    assert "column 230" in station.alerts()[0]["reason"]


@pytest.mark.parametrize("how", ["forgotten", "withdrawn"])
def test_an_alert_whose_film_goes_passes_to_the_next(station, how):
    station.take(9, DEAD)
    if how == "forgotten":
        forget(station.records.films, "P8", None, 0)
    else:
        withdraw(station.records, station.store.images.get(station.ids[8]), "rejected")
    assert len(station.store.stations.recent_marks("ROOM1")) == 8
    station.take(3, DEAD)
    assert station.alerted() == [9]


def test_refiling_its_film_does_not_reopen_a_reviewed_fault(station):
    station.take(9, DEAD)
    station.review(AlertState.CONFIRMED)
    image = station.store.images.get(station.ids[8])
    refile(station.records, image, station.records.films.header(image).model_copy(update={"patient_id": "OTHER"}))
    station.take(2, DEAD)
    assert station.alerts() == []


def test_the_model_learns_from_sound_films_and_not_from_a_fault(station):
    def learns(*paints):
        before = station.store.stations.model("ROOM1")
        station.take(1, *paints)
        return station.store.stations.model("ROOM1") != before

    station.take(9, DEAD)
    assert [learns(DEAD), learns(stripes(4, 0.05)), learns()] == [False, False, True]


def test_only_the_latest_twenty_patients_are_kept_and_old_films_do_not_push_them_out(station):
    station.take(22)
    kept = station.store.stations.recent_marks("ROOM1")
    assert [each.image for each in kept] == station.ids[:1:-1]
    old = read_header(film(chest(), "OLD", -400, StationName="ROOM1"))
    importing.check(station.records, importing.enter(station.records, old, station._outputs))
    assert station.store.stations.recent_marks("ROOM1") == kept


def striped_films():
    for number, pixels in enumerate(itertools.islice(strangers(), 7)):
        yield film(
            painted(pixels, stripes(4, 0.02)),
            f"P{number}",
            number,
            StationName="ROOM1",
            PatientSex=None,
            PatientAge=None,
        )


def test_an_audit_without_a_configuration_names_one_film(tmp_path):
    for dataset in striped_films():
        save(dataset, tmp_path / "films" / f"{dataset.PatientID}.dcm")
    found = lines(invoke("audit", tmp_path / "films", "--out", tmp_path / "out", "--json"))
    assert [each["patient_id"] for each in found if "quality" in each["alerts"]] == ["P5"]


def test_the_node_carries_on_after_a_restart_and_tells_the_pacs_once(site):
    films = list(striped_films())
    site.start().forward(*films[:3])
    site.stop()
    site.start().forward(*films[3:])
    asked = ["verify image quality" in site.results(each)[-1].SeriesDescription for each in films]
    assert asked == [False] * 5 + [True, False]
    assert [(alert["kind"], alert["station"]) for alert in site.json("alerts", "list")] == [("quality", "ROOM1")]
