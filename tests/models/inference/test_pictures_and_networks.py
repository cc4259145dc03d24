import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from models.datasets.labelled import LabelledSet
from models.errors import ModelError
from models.imaging.geometry import MIRROR, Box, Pose, merge
from models.imaging.pixels import to_png
from models.inference.analysis import Analysis
from models.inference.manifest import Manifest
from models.inference.networks import Networks
from models.inference.picture import Picture
from tests.support.films import chest

POSES = st.builds(Pose, st.booleans(), st.integers(0, 3), st.booleans())


@given(POSES, st.integers(0, 5), st.integers(0, 11))
def test_a_pose_is_undone_exactly_and_moves_a_box_with_its_pixel(pose, row, column):
    pixels = np.zeros((6, 12), np.uint8)
    pixels[row, column] = 200
    posed = pose.apply(pixels)
    left, top, *_ = pose.place(Box(column / 12, row / 6, (column + 1) / 12, (row + 1) / 6)).in_pixels(
        *posed.shape[::-1]
    )
    assert posed[top, left] == (55 if pose.inverted else 200)
    assert np.array_equal(pose.undo(posed), pixels)


@given(st.integers(1, 700), st.integers(1, 700), st.integers(0, 3))
def test_any_shape_of_image_gives_a_picture_of_at_most_512_px(rows, columns, levels):
    picture = Picture.of(np.random.default_rng(0).integers(0, 4**levels, (rows, columns)))
    assert 1 <= min(picture.pixels.shape) <= max(picture.pixels.shape) <= 512


def test_overlapping_proposals_merge_and_no_box_is_drawn_round_another():
    boxes = np.array(
        [[0.1, 0.1, 0.2, 0.2], [0.11, 0.1, 0.21, 0.2], [0, 0, 0.6, 0.6], [0.7, 0.7, 0.9, 0.9], [0.5, 0.5, 0.5, 0.5]]
    )
    merged = merge(boxes, np.array([0.9, 0.9, 0.8, 0.7, 0.95]))
    assert [(score, round(box.left, 3)) for score, box in merged] == [(0.9, 0.105), (0.7, 0.7)]


def test_a_batch_of_blank_sick_blank_gives_each_as_if_alone(manifest):
    networks, blank = Networks(manifest), np.zeros((300, 300), np.uint8)
    for name in manifest.networks:
        together = networks.run(name, [blank, chest(), blank])
        assert all(np.isfinite(output).all() for outputs in together for output in outputs)
        for batched, alone in zip(together[1], networks.run(name, [chest()])[0], strict=True):
            assert batched == pytest.approx(alone, abs=2e-2)


def test_an_analysis_is_stored_without_loss(analyser):
    (analysis,) = analyser.analyse([Picture(MIRROR.apply(chest()), Box(0.1, 0, 1, 0.9))])
    again = Analysis.from_bytes(analysis.to_bytes(), "")
    assert (again.pose, again.crop, again.to_bytes()) == (MIRROR, analysis.crop, analysis.to_bytes())
    assert np.array_equal(again.pixels, chest())
    assert again.vectors.shape == (2, 256)


def test_weights_that_are_not_the_manifests_are_refused(manifest, tmp_path):
    shutil.copy(manifest.folder / "manifest.json", tmp_path)
    (tmp_path / "identity.onnx").write_bytes(b"cut off")
    with pytest.raises(ModelError, match="is not the file that the manifest names"):
        Networks(Manifest.load(tmp_path), "cpu")


@pytest.mark.parametrize("table", ["film,sex,age\na,F,64\n", "\ufeffFilm;Sex;Age\r\n\r\na.png; f ;64\r\n;;\r\n"])
def test_a_labelled_set_reads_the_same_from_a_spreadsheet(tmp_path, table):
    (tmp_path / "films.csv").write_bytes(table.encode())
    (tmp_path / "a.png").write_bytes(to_png(chest()))
    labelled = LabelledSet(tmp_path)
    (row,) = labelled.films
    assert (row.sex, row.age, labelled.pixels(row).shape) == ("F", 64, chest().shape)


def test_a_bad_cell_is_named_with_its_line(tmp_path):
    (tmp_path / "films.csv").write_text("film,age\na,64\nb,old\n")
    with pytest.raises(ModelError, match=r"line 3 of .*age is 'old'"):
        LabelledSet(tmp_path)
