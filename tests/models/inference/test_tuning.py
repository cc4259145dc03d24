import numpy as np
import onnx
import pytest

from models.imaging.pixels import squash
from models.inference import cache, rewriting, runners, tuning
from tests.support.films import chest, retaken


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))


def batch_of(side, *pictures):
    return np.stack([squash(each, side) for each in pictures])[:, None] / np.float32(255)


@pytest.fixture(scope="module")
def identity(manifest):
    films = batch_of(224, chest(), retaken(1), np.zeros((8, 8), np.uint8))
    return films, tuning.as_stored(manifest, "identity", runners.CPU)(films)


def test_identity_vectors_are_the_stored_networks_own(manifest, identity):
    films, expected = identity
    assert tuning.for_cpu(manifest, "identity")(films[:1])[0][0] == pytest.approx(expected[0][0], abs=1e-4)


def test_eight_bits_give_the_stored_networks_answers_whatever_shares_the_batch(manifest):
    films, tuned = batch_of(336, chest(), retaken(1)), tuning.for_cpu(manifest, "findings")
    expected = tuning.as_stored(manifest, "findings", runners.CPU)(films)
    together, (alone,) = tuned(films), tuned(films[:1])
    assert np.array_equal(together[0][0], alone[0])
    assert all(1e-4 < np.abs(ours[2] - theirs[2]).max() < 0.05 for ours, theirs in zip(together, expected, strict=True))


@pytest.mark.parametrize("form", ["int8", "half"])
@pytest.mark.parametrize("name", ["identity", "findings"])
def test_every_block_is_fused(manifest, name, form):
    nodes = onnx.load_from_string(rewriting.rewrite(manifest.weights(name), form)).graph.node
    assert sum(node.op_type == "MultiHeadAttention" for node in nodes) == 12
    assert [node.name for node in nodes if "/blocks." in node.name and node.op_type != "Constant"] == []


def test_the_gpus_way_pads_batches_and_answers_as_stored_on_any_provider(manifest, identity):
    films, expected = identity
    runner, form = tuning.for_gpu(manifest, "identity", runners.CPU, sizes=[2])
    assert form.startswith("half precision")
    for chosen in ([1], [2, 0]):
        assert [each[0] for each in runner(films[chosen])] == [pytest.approx(expected[i][0], abs=2e-3) for i in chosen]


def test_half_precision_keeps_a_blank_film_finite_and_leaves_no_shape_arithmetic(manifest, tmp_path):
    import onnxruntime

    half, options = rewriting.rewrite(manifest.weights("findings"), "half"), onnxruntime.SessionOptions()
    options.add_free_dimension_override_by_name("batch", 1)
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(tmp_path / "folded.onnx")
    outputs = onnxruntime.InferenceSession(half, options, [runners.CPU]).run(None, {"film": tuning.probes(336)[1:]})
    assert all(np.isfinite(each).all() for each in outputs)
    assert [node.name for node in onnx.load(tmp_path / "folded.onnx").graph.node if node.op_type == "Shape"] == []


def test_a_form_that_answers_otherwise_is_not_used(manifest, identity, monkeypatch):
    monkeypatch.setattr(rewriting, "HEAD_WIDTH", 32)
    monkeypatch.setattr(tuning, "IN_EIGHT_BITS", {"identity"})
    films, expected = identity
    assert tuning.for_cpu(manifest, "identity")(films[:1])[0][0] == pytest.approx(expected[0][0], abs=1e-4)
    assert tuning.for_gpu(manifest, "identity", runners.CPU, sizes=[1])[1] == "as stored"


def test_a_derived_form_is_kept_and_a_damaged_one_derived_again(tmp_path):
    assert [cache.cached("a", lambda each=each: each) for each in (b"first", b"second")] == [b"first", b"first"]
    (kept,) = (tmp_path / "priorcheck").iterdir()
    kept.write_bytes(kept.read_bytes()[:-1])
    assert cache.cached("a", lambda: b"third") == b"third"


def test_without_a_cache_folder_it_is_derived_each_time(tmp_path):
    (tmp_path / "priorcheck").touch()
    assert [cache.cached("a", lambda each=each: each) for each in (b"first", b"second")] == [b"first", b"second"]
