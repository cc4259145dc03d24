"""The fastest form of a network that answers as the stored one does, here."""

import contextlib
from collections.abc import Sequence
from typing import Any, Literal

import cv2
import numpy as np

from models.inference.cache import cached
from models.inference.manifest import Manifest
from models.inference.runners import CPU, GPU_BATCHES, Bound, Outputs, Runner, one_by_one, plain, session, widths
from models.numeric import Floats

IN_EIGHT_BITS = {"findings"}
"""Not the identity network: 8 bits move its vector by 0.03, which is enough to tip a few true films into an alert."""
FURTHEST = 0.1
"""How far a vector of outputs may move, as a share of its length."""


def as_stored(manifest: Manifest, name: str, provider: str) -> Runner:
    return plain(_checked(manifest, name, session(manifest.weights(name), provider)))


def for_cpu(manifest: Manifest, name: str) -> Runner:
    stored, network = manifest.weights(name), manifest.networks[name]

    def derive() -> bytes:
        reference, tuned, films = as_stored(manifest, name, CPU), _rewritten(stored, "int8"), probes(network.size)[:1]
        return tuned if agree(one_by_one(session(tuned, CPU, batch=1))(films), reference(films)) else stored

    content = cached(f"{network.version}-int8", derive) if name in IN_EIGHT_BITS else stored
    return one_by_one(_checked(manifest, name, session(content, CPU, batch=1)))


def for_gpu(manifest: Manifest, name: str, provider: str, sizes: Sequence[int] = GPU_BATCHES) -> tuple[Runner, str]:
    """With the name of the form. Each size is tried at every start, since drivers and cards change under a cache."""
    stored, network = manifest.weights(name), manifest.networks[name]
    films, reference = probes(network.size), as_stored(manifest, name, provider)
    expected = reference(films)
    half = cached(f"{network.version}-half", lambda: _rewritten(stored, "half"))
    for form, options in (("half precision, replayed", {"enable_cuda_graph": "1"}), ("half precision", {})):
        with contextlib.suppress(Exception):  # ONNX Runtime's errors share no narrower base
            bound = Bound(half, provider, (films[0], expected[0]), sizes, **options)
            # A graph is recorded on the first runs, so the later ones show whether it replays on new films.
            trials = [np.arange(turn, turn + size) % len(films) for size in sizes for turn in range(4)]
            if all(agree(bound(films[chosen]), [expected[index] for index in chosen]) for chosen in trials):
                return bound, form
    return reference, "as stored"


def probes(side: int) -> Floats:
    """A rough drawing of a chest, and a blank film."""
    down, across = np.mgrid[-1 : 1 : side * 1j, -1 : 1 : side * 1j]
    lungs = ((np.abs(across) - 0.38) / 0.28) ** 2 + ((down + 0.1) / 0.55) ** 2 < 1
    body = (np.abs(across) < 0.8) * (0.8 - lungs * (0.5 + 0.08 * np.sin(35 * down - 25 * across**2)))
    chest = cv2.GaussianBlur(body, (0, 0), side / 80) + np.random.default_rng(0).random((side, side)) / 50
    return np.stack([chest, np.zeros_like(chest)])[:, None].astype(np.float32)


def agree(these: Outputs, those: Outputs) -> bool:
    """Boxes are left out of the distance, since proposals that nearly tie change places."""
    return all(
        np.isfinite(one).all() and (one.ndim == 2 or np.linalg.norm(one - other) <= FURTHEST * np.linalg.norm(other))
        for this, that in zip(these, those, strict=True)
        for one, other in zip(this, that, strict=True)
    )


def _checked(manifest: Manifest, name: str, loaded: Any) -> Any:
    manifest.check_tensors(name, widths(loaded))
    return loaded


def _rewritten(stored: bytes, form: Literal["int8", "half"]) -> bytes:
    from models.inference.rewriting import rewrite  # onnx is slow to import, and a cached form does not need it

    return rewrite(stored, form)
