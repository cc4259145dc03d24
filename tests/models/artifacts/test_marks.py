import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from models.artifacts.marks import FilmMarks, Frame, Kind, Mark
from models.artifacts.windows import SIDE, Windows, _cosines, _windows
from models.imaging.pixels import shrink
from models.inference.picture import Picture
from tests.support.faults import frame, line, painted, stripes
from tests.support.films import chest


@pytest.fixture(scope="module")
def large():
    image = cv2.resize(chest().astype(np.float32) * 200 + 5000, (2400, 3000))
    return (image + np.random.default_rng(0).normal(0, 500, image.shape)).astype(np.uint16)


def strongest(pixels):
    return max(Picture.of(pixels).marks, key=lambda mark: abs(mark.strength))


@given(st.floats(0.1, 0.9), st.booleans(), st.sampled_from([0.5, 1]))
def test_a_stuck_line_is_placed_to_the_pixel(at, across, length):
    mark = strongest(painted(chest(), line(at, 1, across, length)))
    assert mark.kind == (Kind.ROW if across else Kind.COLUMN)
    assert int(mark.x + mark.y) == int(at * chest().shape[not across])


def test_a_faint_line_and_fine_stripes_are_found_on_the_full_image(large):
    marks = Picture.of(painted(large, line(0.4, -0.03), stripes(3.1, 0.01, degrees=90))).marks
    assert [round(1 / mark.y, 1) for mark in marks if mark.kind == Kind.STRIPES] == [3.1]
    assert 960 in [int(mark.x) for mark in marks if mark.kind == Kind.COLUMN]


def test_coarse_stripes_on_a_large_image_are_found_too(large):
    marks = Picture.of(painted(large, stripes(80, 0.03))).marks
    assert [1 / mark.x for mark in marks if mark.kind == Kind.STRIPES] == [pytest.approx(80, rel=0.05)]


@pytest.mark.parametrize(("period", "width"), [(8, 1), (16, 8), (24, 12)])
def test_stripes_with_hard_edges_are_not_lines_too(period, width):
    marks = Picture.of(chest() + 20.0 * (np.arange(chest().shape[1]) % period < width)).marks
    assert [mark.kind for mark in marks if mark.kind != Kind.ROW] == [Kind.STRIPES]


def test_a_frame_is_not_a_line_and_a_line_is_not_stripes():
    assert all(abs(mark.strength) < 0.1 for mark in Picture.of(painted(chest(), frame(0.06))).marks)
    assert Kind.STRIPES not in [mark.kind for mark in Picture.of(painted(chest(), line(0.5, 1))).marks]


@given(st.integers(1, 300), st.integers(1, 300), st.sampled_from([0, 1, 255]))
def test_any_image_gives_finite_marks(rows, columns, greys):
    pixels = np.random.default_rng(0).integers(0, greys + 1, (rows, columns), np.uint8)
    assert np.isfinite(Picture.of(pixels).marks).all()


@pytest.mark.parametrize(("x", "same"), [(400, True), (800, True), (300, True), (600, False)])
def test_a_place_is_followed_through_scaling_and_cropping(x, same):
    here, there = (
        FilmMarks(Frame(size, size), [Mark(Kind.COLUMN, at, 0, 1, -1)]) for size, at in ((2000, 800), (1000, x))
    )
    assert here.shown_by([there]).any() == same


def test_teaching_makes_a_stations_windows_likelier():
    def surprise(windows, image):
        components = windows.unmixing @ _cosines() @ _windows(image).reshape(SIDE**2, -1)
        return np.logaddexp(components, -components).sum(axis=0).mean() - np.linalg.slogdet(windows.unmixing)[1]

    image, windows = shrink(chest(), 128).astype(np.float32) / 255, Windows.initial()
    for _ in range(20):
        windows = windows.updated(image[:, :60])
    assert surprise(windows, image[:, 60:]) < surprise(Windows.initial(), image[:, 60:]) - 5
