"""The two networks on ONNX Runtime."""

import contextlib
import ctypes
import io
import platform
import sys
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import onnxruntime

from models.errors import ModelError
from models.manifest import GATE, Manifest
from models.outputs import Detections, Person
from models.picture import Floats, Pixels, squash

Device = Literal["auto", "cuda", "cpu"]

CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
CUDA_ADVICE = 'Install NVIDIA\'s driver and the cuda extra (pip install ".[cuda]"), or set device = "auto".'


class Networks:
    """Both networks, loaded. `provider` names what really runs them, and `fallback` says why a GPU is not used."""

    def __init__(self, manifest: Manifest, device: Device = "auto") -> None:
        self.manifest = manifest
        self.fallback: str | None = None
        if device == "cuda" or (device == "auto" and _has_gpu()):
            try:
                self._load_cuda()
                return
            except ModelError as error:
                if device == "cuda":
                    raise ModelError(f'device is "cuda", but {error}.\n{CUDA_ADVICE}') from error
                self.fallback = str(error)
        self._load(CPU)

    def identify(self, pictures: Sequence[Pixels]) -> list[Person]:
        own = self.run("identity", pictures)
        gated = self.run(GATE, pictures) if GATE in self.manifest.networks else own
        return [Person(whose[0], *what[1:]) for whose, what in zip(own, gated, strict=True)]

    def detect(self, pictures: Sequence[Pixels]) -> list[Detections]:
        return [
            Detections(boxes, scores, labels, semantic, anatomy.argmax(axis=0).astype(np.uint8))
            for boxes, scores, labels, semantic, anatomy in self.run("findings", pictures)
        ]

    def run(self, name: str, pictures: Sequence[Pixels]) -> list[tuple[Floats, ...]]:
        """Every output of one network, for each picture."""
        side = self.manifest.networks[name].size
        outputs: list[tuple[Floats, ...]] = []
        for start in range(0, len(pictures), self.batch):
            batch = np.stack([squash(pixels, side) for pixels in pictures[start : start + self.batch]])
            outputs += zip(*self._sessions[name].run(None, {"film": batch[:, None] / np.float32(255)}), strict=True)
        return outputs

    def _load(self, provider: str) -> None:
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        # Idle threads that spin would starve the listener and the other network on a small machine.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self._sessions: dict[str, Any] = {
            name: onnxruntime.InferenceSession(
                self.manifest.weights(name), options, providers=[provider], enable_fallback=False
            )
            for name in self.manifest.networks
        }
        self.provider: str = self._sessions["identity"].get_providers()[0]
        self.batch = 32 if self.provider == CUDA else 2
        # Unpacking the weights leaves some 150 MB of freed memory, which glibc keeps unless it is asked.
        if platform.libc_ver()[0] == "glibc":
            ctypes.CDLL(None).malloc_trim(0)

    def _load_cuda(self) -> None:
        if not _has_gpu():
            raise ModelError("no NVIDIA GPU was found")
        if CUDA not in onnxruntime.get_available_providers():
            raise ModelError("this build of ONNX Runtime has no CUDA provider")
        with contextlib.redirect_stdout(io.StringIO()):
            onnxruntime.preload_dlls()
        try:
            self._load(CUDA)
            # cuDNN loads at the first run, so only a run shows that it is there.
            for name in self._sessions:
                self.run(name, [np.zeros((8, 8), np.uint8)])
        except Exception as error:  # ONNX Runtime's errors share no narrower base
            raise ModelError(f"CUDA did not load: {error}") from error
        if any(session.get_providers()[0] != CUDA for session in self._sessions.values()):
            raise ModelError("the CUDA or cuDNN libraries did not load")


def _has_gpu() -> bool:
    """Ask the driver: ONNX Runtime lists CUDA even without a GPU, and logs errors if it is tried."""
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    count = ctypes.c_int()
    return driver.cuInit(0) == 0 and driver.cuDeviceGetCount(ctypes.byref(count)) == 0 and count.value > 0
