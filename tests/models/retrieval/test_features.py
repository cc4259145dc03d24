from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from models.datasets.labelled import Labelled
from models.errors import ModelError
from models.imaging.geometry import Box, Pose
from models.imaging.pixels import to_png
from models.inference.analysis import Analysis
from models.inference.manifest import Manifest
from models.inference.outputs import VisualEmbedding
from models.numeric import unit
from models.retrieval.features import MEASURES, Candidates, Features
from models.retrieval.fit import Collection, findings_of
from models.retrieval.precision import fit_reranker
from models.retrieval.rerank import FILE, Reranker
from node.modelops.rerank import cross_validate, figures
from tests.support.films import ANN, BETH, ONE_BOX, TWO_BOXES, film

edges = st.lists(st.integers(0, 100), min_size=2, max_size=2, unique=True).map(sorted)
boxes = st.builds(lambda x, y: Box(x[0] / 100, y[0] / 100, x[1] / 100, y[1] / 100), edges, edges)


@pytest.fixture(scope="module")
def real(film_of):
    return {name: film_of(film(name)).analysis for name in (ONE_BOX, TWO_BOXES, ANN[0], BETH[0])}


@given(boxes, boxes, st.integers(0, 7))
def test_a_stored_box_comes_back_upright_and_covers_some_cells(real, box, crop, pose):
    analysis = replace(real[ANN[0]], crop=crop, pose=Pose.numbered(pose))
    assert analysis.upright_box(analysis.stored_box(box)) == pytest.approx(box, abs=1e-9)
    assert Features(analysis).cover(box).sum() == pytest.approx(1)


def test_a_box_in_the_trimmed_border_is_nowhere(real):
    assert replace(real[ANN[0]], crop=Box(0.3, 0, 1, 1)).upright_box(Box(0, 0, 0.2, 1)) is None


@pytest.mark.parametrize("name", MEASURES)
def test_every_measure_puts_the_stored_form_of_a_film_first(real, manifest, name):
    query, *others = map(Features, real.values())
    same = Features(Analysis.from_bytes(query.analysis.to_bytes(), ""))
    candidates = Candidates(query, [*others, same], np.array([np.nan, np.nan, np.nan, 0]))
    assert candidates.measure(name, np.array(Reranker.load(manifest).metric)).argmax() == 3


def test_a_region_decides_between_films_that_differ_in_two_places(real, manifest):
    def changed(columns):
        regions = real[ANN[0]].visual.regions.copy()
        regions[..., columns] += 1
        return Features(replace(real[ANN[0]], visual=VisualEmbedding(real[ANN[0]].visual.vector, regions)))

    candidates = Candidates(Features(real[ANN[0]]), [changed(slice(8, 16)), changed(slice(8))], np.full(2, np.nan))
    regions = Box(0.1, 0.2, 0.3, 0.6), Box(0.7, 0.2, 0.9, 0.6)
    assert [Reranker.load(manifest).scores(replace(candidates, region=box)).argmax() for box in regions] == [0, 1]


def test_small_and_unlabelled_films_are_not_judged():
    assert findings_of(Labelled(film="a", labels="No Finding", px=224)) is None
    assert findings_of(Labelled(film="a")) is None
    assert findings_of(Labelled(film="a", labels="No Finding")) == set()
    assert findings_of(Labelled(film="a", labels="Mass", rsna_class="Lung Opacity")) == {"mass", "opacity"}


def made_up(like, count):
    """Films whose finding shows only in two faint directions of the semantic vector."""
    random, films, blank = np.random.default_rng(0), {}, to_png(np.zeros((8, 8), np.uint8))
    for number in range(count):
        kind = number // 2 % 3
        semantic = unit(np.r_[np.eye(3)[kind][:2] * 0.6, random.normal(size=6)])
        analysis = replace(like, png=blank, detections=replace(like.detections, semantic=semantic))
        labels = ("Mass", "Edema", "No Finding")[kind]
        films[Labelled(film=str(number), patient=str(number // 2), order=number % 2, labels=labels)] = Features(
            analysis
        )
    return films


def test_the_fit_learns_the_metric_and_says_what_it_adds(real, manifest, tmp_path):
    films = made_up(real[ANN[0]], 90)
    found = {line["figure"]: line for line in figures(cross_validate(films, {}), Collection(films))}
    assert found["Chance"]["value"] == pytest.approx(1 / 3, abs=0.05)
    assert found["Search alone: semantic"]["value"] < 0.6
    assert found["Gain from metric"]["low"] > 0.1
    assert found["Gain from keypoints"]["value"] == pytest.approx(0, abs=0.01)
    reranker = fit_reranker(Collection(films), manifest.versions.retrieval)
    assert reranker.thorough["metric"] == max(reranker.thorough.values()) == reranker.thorough["visual"]
    reranker.save(manifest.model_copy(update={"folder": tmp_path}))
    assert Reranker.load(Manifest.load(tmp_path)) == reranker
    (tmp_path / FILE).write_text("{")
    with pytest.raises(ModelError, match="not the file that the manifest names"):
        Reranker.load(Manifest.load(tmp_path))


def test_too_few_patients_are_refused(real):
    with pytest.raises(ModelError, match="there are 5"):
        cross_validate(made_up(real[ANN[0]], 10), {})
