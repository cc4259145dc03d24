import cv2
import numpy as np
import pytest

from models.datasets import alterations
from models.imaging.geometry import MIRROR, Box, Pose
from node.checks.film import check_film
from tests.support.films import ANN, BETH, CARL, LATERAL, ONE_BOX, TWO_BOXES, chest, film, labelled, pixels, retaken


@pytest.fixture
def check(film_of, context):
    return lambda subject, *priors: check_film(film_of(subject), [film_of(prior) for prior in priors], context)


def kinds(result):
    return [alert.kind for alert in result.alerts]


def test_an_opacity_is_boxed_where_the_radiologist_put_it(check):
    (finding,) = check(film(ONE_BOX)).findings
    (drawn,) = labelled().opacities[ONE_BOX]
    assert (finding.label, finding.side, finding.zone) == ("opacity", "right", "lower")
    assert finding.box == pytest.approx(drawn.in_pixels(384, 384), abs=45)


def test_both_lungs_get_their_side_and_a_clear_film_gets_nothing(check):
    assert {finding.side: finding.box[0] < 192 for finding in check(film(TWO_BOXES)).findings} == {
        "right": True,
        "left": False,
    }
    assert check(film(ANN[0])).findings == ()


@pytest.mark.parametrize("pose", [Pose(turns=1), Pose(turns=2), Pose(turns=3, inverted=True), Pose(inverted=True)])
def test_a_turned_or_inverted_film_is_put_right_and_its_boxes_mapped_back(check, pose):
    rows, columns = chest().shape
    upright, posed = check(film(chest())), check(film(pose.apply(chest()), on=9), film(retaken(1)))
    box = Box(*np.divide(upright.findings[0].box, (columns, rows) * 2))
    assert posed.findings[0].box == pytest.approx(pose.place(box).in_pixels(*pose.apply(chest()).shape[::-1]), abs=2)
    assert (posed.findings[0].side, posed.identity.verdict, kinds(posed)) == (upright.findings[0].side, "match", [])


def test_a_mirrored_film_alerts_still_matches_and_gets_no_sides(check):
    result = check(film(MIRROR.apply(retaken(1)), on=9), film(chest()))
    assert (result.identity.verdict, kinds(result)) == ("match", ["orientation"])
    assert {finding.side for finding in result.findings} == {None}


def test_dextrocardia_does_not_alert_again(check):
    result = check(film(MIRROR.apply(retaken(1)), on=9), film(MIRROR.apply(chest())))
    assert (result.identity.verdict, kinds(result)) == ("match", [])


@pytest.mark.parametrize("grey", [0, 255])
def test_a_wide_border_is_trimmed_and_boxes_keep_their_place(check, grey):
    bordered = check(film(np.pad(pixels(ONE_BOX), ((100, 20), (300, 200)), constant_values=grey)))
    assert bordered.findings[0].box == pytest.approx(
        np.add(check(film(ONE_BOX)).findings[0].box, (300, 100) * 2), abs=12
    )


def test_tight_collimation_raises_nothing(check):
    result = check(film(alterations.collimate(pixels(ANN[1]), np.random.default_rng(0)), on=9), film(ANN[0]))
    assert (result.identity.verdict, kinds(result)) == ("match", [])


def test_a_lateral_labelled_pa_is_skipped(film_of):
    assert "lateral" in film_of(film(LATERAL)).reason


@pytest.mark.parametrize("part", [np.s_[340:, 60:420], np.s_[:230, :200]], ids=["abdomen", "shoulder"])
def test_another_part_labelled_chest_is_skipped(film_of, part):
    assert "not a frontal chest" in film_of(film(chest()[part])).reason


@pytest.mark.parametrize(
    "alter", [alterations.reencode, alterations.rewindow, alterations.resize, alterations.crop, alterations.mirror]
)
def test_an_altered_copy_is_a_duplicate_and_proves_nothing(check, alter):
    result = check(film(alter(chest(), np.random.default_rng(1)), on=9), film(chest()))
    assert "duplicate" in kinds(result)
    assert result.identity.verdict == "inconclusive"


def test_a_copy_does_not_hide_what_the_other_priors_say(check):
    assert kinds(check(film(BETH[0], on=9), film(BETH[0], on=5), film(ANN[0]))) == ["wrong_patient", "duplicate"]


def test_the_closest_true_follow_ups_are_not_copies(check):
    for later, earlier in (("00014224_008", "00014224_002"), ("00010384_036", "00010384_035")):
        assert "duplicate" not in kinds(check(film(later, on=9), film(earlier)))


def test_a_second_processing_within_the_study_is_not_a_copy(check):
    first = film(chest())
    result = check(film(cv2.createCLAHE().apply(chest()), StudyInstanceUID=first.StudyInstanceUID), first)
    assert result.repeats
    assert kinds(result) == []


@pytest.mark.parametrize(
    ("name", "header", "words"),
    [
        (CARL[0], {}, "sex (F)"),
        (ANN[0], {"PatientAge": "020Y"}, "age (20)"),
        (BETH[0], {"ViewPosition": "AP"}, "looks PA"),
    ],
)
def test_a_header_that_surely_does_not_fit_alerts(check, name, header, words):
    result = check(film(name, **header))
    assert kinds(result) == ["header"]
    assert words in result.alerts[0].sentence


def test_an_empty_header_fits_any_picture(check):
    assert kinds(check(film(CARL[0], PatientSex=None, PatientAge=None, ViewPosition=None))) == []
