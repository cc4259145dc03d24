from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from models.datasets.alterations import shift_and_rewindow
from models.imaging.geometry import Box, Pose, area
from models.imaging.registration import register, subtraction
from node.checks.change import check_change
from node.checks.film import check_film
from node.checks.history import measure_heart
from tests.support.films import ANN, BETH, CLEAR, EFFUSIONS, THEN_OPACITY, TWO_BOXES, chest, film, pixels, retaken

LOWER_RIGHT, UPPER_LEFT = (0.2, 0.5, 0.4, 0.7), (0.6, 0.15, 0.8, 0.3)


def changes(result):
    return [(each.label, each.side, each.change) for each in result.findings]


def detecting(subject, *boxes, column=0):
    """The film, had the detector given these (score, box) pairs."""
    scores = np.zeros((len(boxes) + 1, 6))
    scores[:-1, column] = [score for score, _ in boxes]
    edges = np.array([*(box for _, box in boxes), (0, 0, 1, 1)])
    whole = np.full(16, min(0.75 + area(edges[:-1]).sum(), 0.99))
    found = replace(subject.analysis.detections, boxes=edges, scores=scores, labels=whole)
    return replace(subject, analysis=replace(subject.analysis, detections=found))


def grown(box, by):
    return box[0], box[1] - by, box[2], box[3]


@pytest.fixture(scope="module")
def pair(film_of):
    return film_of(film(ANN[1], on=30)), film_of(film(ANN[0]))


def test_a_new_opacity_is_resolved_when_the_films_are_swapped(film_of, context):
    before, after = film_of(film(CLEAR)), film_of(film(THEN_OPACITY, on=40))
    forth, back = check_film(after, [before], context), check_film(before, [after], context)
    assert (changes(forth), forth.resolved) == ([("opacity", "right", "new")], ())
    assert (back.findings, [each.box for each in back.resolved]) == ((), [forth.findings[0].box])
    assert forth.baseline.sop_instance_uid == before.header.sop_instance_uid


def test_an_effusion_that_is_boxed_elsewhere_on_its_side_is_the_same_one(film_of, context):
    before, after = (film_of(film(name, on=day)) for day, name in enumerate(EFFUSIONS[:2]))
    forth = check_film(after, [before], context)
    assert (set(changes(forth)), forth.resolved) == (
        {("effusion", "right", "stable"), ("effusion", "left", "stable")},
        (),
    )
    assert {each.tracking_uid for each in forth.findings} == {each.tracking_uid for each in forth.baseline.findings}


@pytest.mark.parametrize("name", [THEN_OPACITY, TWO_BOXES, EFFUSIONS[1]])
def test_a_shifted_and_rewindowed_copy_shows_no_change(film_of, calibration, name):
    copy = film(shift_and_rewindow(pixels(name), np.random.default_rng(1)))
    interval = check_change(film_of(copy), film_of(film(name)), calibration)
    assert {each.change for each in interval.findings} <= {"stable", None}
    assert interval.resolved == ()


def test_nothing_is_compared_with_someone_elses_film(film_of, context):
    result = check_film(film_of(film(THEN_OPACITY, on=9)), [film_of(film(BETH[0]))], context)
    assert (result.identity.verdict, result.baseline, result.heart.trend) == ("mismatch", None, None)
    assert changes(result) == [("opacity", "right", None)]


def test_a_stranger_among_matching_priors_is_not_the_baseline(film_of, context):
    own = [film_of(film(name, on=day)) for day, name in enumerate(ANN[:3])]
    result = check_film(film_of(film(ANN[3], on=9)), [film_of(film(BETH[0], on=8)), *own], context)
    assert (result.identity.verdict, result.baseline.film) == ("match", own[2].id)
    assert [each.sop_instance_uid for each in result.heart.earlier] == [
        each.header.sop_instance_uid for each in own[::-1]
    ]


def test_a_later_film_that_vouches_for_this_one_is_no_baseline(pair, context):
    result = check_film(pair[1], [pair[0]], replace(context, earlier={}))
    assert (result.identity.verdict, result.baseline) == ("match", None)


@pytest.mark.parametrize(
    ("now", "before", "expected"),
    [
        ((0.9, LOWER_RIGHT), (0.15, UPPER_LEFT), "new"),
        ((0.9, UPPER_LEFT), (0.9, LOWER_RIGHT), None),
        ((0.9, LOWER_RIGHT), (0.9, LOWER_RIGHT), "stable"),
        ((0.9, grown(LOWER_RIGHT, 0.25)), (0.9, LOWER_RIGHT), "larger"),
        ((0.9, LOWER_RIGHT), (0.9, grown(LOWER_RIGHT, 0.25)), "smaller"),
        ((0.8, LOWER_RIGHT), (0.7, LOWER_RIGHT), "stable"),
        ((0.95, LOWER_RIGHT), (0.3, LOWER_RIGHT), None),
    ],
    ids=["alone", "beside another, and no denser", "same", "grown", "shrunk", "wobble across the threshold", "a trace"],
)
def test_each_kind_of_change(pair, calibration, now, before, expected):
    interval = check_change(detecting(pair[0], now), detecting(pair[1], before), calibration)
    assert [each.change for each in interval.findings] == [expected]
    assert interval.resolved == ()


def test_a_finding_under_another_name_is_neither_new_nor_gone(pair, calibration):
    interval = check_change(
        detecting(pair[0], (0.9, LOWER_RIGHT)), detecting(pair[1], (0.9, LOWER_RIGHT), column=3), calibration
    )
    assert ([each.change for each in interval.findings], interval.resolved) == ([None], ())


def test_sizes_and_hearts_are_not_compared_between_ap_and_pa(film_of, context):
    upright, lying = film_of(film("00005089_014")), film_of(film("00005089_040", on=9, ViewPosition="AP"))
    result = check_film(
        detecting(lying, (0.9, grown(LOWER_RIGHT, 0.25)), (0.85, UPPER_LEFT)),
        [detecting(upright, (0.9, LOWER_RIGHT))],
        context,
    )
    assert (result.identity.verdict, result.findings[0].change, result.heart) == ("match", None, None)
    heart = check_film(upright, [lying], context).heart
    assert (heart.trend, heart.earlier) == (None, ())


def test_a_track_outlasts_a_film_on_which_the_finding_was_faint(film_of, context):
    first, faint, last = (
        detecting(film_of(film(name, on=day)), (score, LOWER_RIGHT))
        for day, (name, score) in enumerate(zip(ANN, (0.9, 0.6, 0.9), strict=False))
    )
    (original,), (again,) = check_film(first, [], context).findings, check_film(last, [faint, first], context).findings
    assert again.tracking_uid == original.tracking_uid


corner, extent = st.floats(0.05, 0.6), st.floats(0.05, 0.35)
boxes = st.builds(lambda x, y, width, height: (x, y, x + width, y + height), corner, corner, extent, extent)
detections = st.lists(st.tuples(st.floats(0.05, 0.99), boxes), max_size=4)


@given(detections, detections, st.sampled_from([0, 1, 3]))
def test_swapping_reverses_every_change(pair, calibration, now, before, column):
    one, other = detecting(pair[0], *now, column=column), detecting(pair[1], *before, column=column)
    forth, back = check_change(one, other, calibration), check_change(other, one, calibration)
    for this, that in ((forth, back), (back, forth)):
        assert {each.box for each in this.findings if each.change == "new"} == {each.box for each in that.resolved}
        assert any(each.change == "larger" for each in this.findings) == any(
            each.change == "smaller" for each in that.findings
        )
        assert len({each.tracking_uid for each in this.findings}) == len(this.findings)


def test_registration_finds_a_known_shift_and_subtraction_the_opacity(film_of):
    still, moved = film_of(film(CLEAR)), film_of(film(np.pad(pixels(CLEAR), ((0, 0), (19, 0)), "edge")[:, :-19]))
    box = Box(0.3, 0.3, 0.5, 0.5)
    assert register(still.analysis, moved.analysis).place(box) == pytest.approx((0.35, 0.3, 0.55, 0.5), abs=0.005)
    difference = subtraction(film_of(film(THEN_OPACITY)).analysis, still.analysis)
    assert difference[110:140, 125:155].mean() > 160 > difference[110:140, 230:260].mean() > 110


@given(st.integers(0, 7), boxes)
def test_a_box_goes_back_from_the_stored_image(index, box):
    pose, crop = Pose.numbered(index), Box(0.1, 0.2, 0.8, 1)
    assert pose.unplace(pose.place(Box(*box)).within(crop).inside(crop)) == pytest.approx(box)


def test_a_large_heart_has_the_larger_ratio_and_probability(film_of, context):
    large, usual = (check_film(film_of(film(name)), [], context) for name in ("00000001_000", ANN[0]))
    assert 0.35 < usual.heart.ratio < large.heart.ratio < 0.7
    assert usual.probabilities["cardiomegaly"] < 0.1 < large.probabilities["cardiomegaly"]
    assert set(large.probabilities) == {"cardiomegaly", "effusion", "opacity"}


def test_a_heart_whose_outline_runs_into_a_mass_is_not_measured(film_of, context):
    clean, leaking = (check_film(film_of(film(each)), [], context).heart for each in (chest(), retaken(1)))
    assert (clean.ratio, leaking) == (pytest.approx(0.51, abs=0.02), None)


@pytest.mark.parametrize(
    ("heart", "lungs", "trend"), [(34, 60, "stable"), (42, 60, "larger"), (42, 50, None), (24, 60, "smaller")]
)
def test_a_heart_has_a_trend_unless_the_breath_explains_it(pair, heart, lungs, trend):
    def drawn(subject, width, height):
        anatomy = np.zeros((96, 96), np.uint8)
        anatomy[10 : 10 + height, 12:46], anatomy[10 : 10 + height, 50:84] = 1, 2
        anatomy[height - 15 : height + 10, 48 - width // 2 : 48 + width // 2] = 3
        found = replace(subject.analysis.detections, anatomy=anatomy)
        return replace(subject, analysis=replace(subject.analysis, detections=found))

    assert measure_heart(drawn(pair[0], heart, lungs), [drawn(pair[1], 32, 60)]).trend == trend


def test_one_of_many_masses_that_the_detector_drops_has_not_gone(film_of, calibration):
    whole = film_of(film(chest()))
    seen = whole.analysis.detections
    kept = (seen.boxes[:, 0] > 0.4)[:, None]
    dropped = replace(whole, analysis=replace(whole.analysis, detections=replace(seen, scores=seen.scores * kept)))
    interval = check_change(dropped, whole, calibration)
    assert ({each.side for each in interval.findings}, interval.resolved) == ({"left"}, ())


def test_a_second_opacity_is_new_where_the_film_is_denser(film_of, calibration):
    after, before, there = film_of(film(THEN_OPACITY)), film_of(film(CLEAR)), (0.28, 0.24, 0.44, 0.4)
    old = 0.8, (0.6, 0.45, 0.8, 0.6)
    interval = check_change(detecting(after, (0.9, there), old), detecting(before, old), calibration)
    assert [each.change for each in interval.findings] == ["new", "stable"]
