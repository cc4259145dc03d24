"""The networks on ONNX Runtime."""

import contextlib
import ctypes
import io
import platform
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Literal

import numpy as np
import onnxruntime

from models.errors import ModelError
from models.imaging.pixels import Pixels, as_batch
from models.inference.manifest import GATE, Manifest
from models.inference.outputs import Detections, IdentityOutput, VisualEmbedding
from models.inference.runners import CORES, CPU, CUDA, GPU_BATCHES, Outputs, Runner
from models.inference.tuning import as_stored, for_cpu, for_gpu

Device = Literal["auto", "cuda", "cpu"]

CUDA_ADVICE = 'Install NVIDIA\'s driver and the cuda extra (pip install ".[cuda]"), or set device = "auto".'
# A CUDA graph belongs to the thread that recorded it, and its buffers serve one batch at a time.
_gpu_thread = ThreadPoolExecutor(1, "gpu")


class Networks:
    """A model's networks, loaded. `provider` names what really runs them, and `fallback` says why a GPU is not used."""

    def __init__(self, manifest: Manifest, device: Device = "auto", tuned: bool = True) -> None:
        """Without `tuned` the files run as they are stored, which is the reference for speed and for answers."""
        onnxruntime.disable_telemetry_events()
        self.manifest = manifest
        self.fallback: str | None = None
        self.forms: dict[str, str] = {}
        """How each network runs on the GPU."""
        if device == "cuda" or (device == "auto" and count_gpus()):
            try:
                self._load_cuda(tuned)
                return
            except ModelError as error:
                if device == "cuda":
                    raise ModelError(f'device is "cuda", but {error}.\n{CUDA_ADVICE}') from error
                self.fallback = str(error)
        self._load_cpu(tuned)
        # Unpacking the weights leaves some 150 MB of freed memory, which glibc keeps unless it is asked.
        if platform.libc_ver()[0] == "glibc":
            ctypes.CDLL(None).malloc_trim(0)

    def identify(self, pictures: Sequence[Pixels]) -> list[IdentityOutput]:
        own = self.run("identity", pictures)
        gated = self.run(GATE, pictures) if GATE in self.manifest.networks else own
        meaning, pairs = self.manifest.traits, zip(own, gated, strict=True)
        return [IdentityOutput.of(vector, traits, features, meaning) for (vector, *_), (_, traits, features) in pairs]

    def detect(self, pictures: Sequence[Pixels]) -> list[Detections]:
        return [
            Detections(boxes, scores, labels, semantic, anatomy.argmax(axis=0).astype(np.uint8))
            for boxes, scores, labels, semantic, anatomy in self.run("findings", pictures)
        ]

    def embed(self, pictures: Sequence[Pixels]) -> list[VisualEmbedding]:
        return [VisualEmbedding(vector, regions.astype(np.float16)) for vector, regions in self.run("visual", pictures)]

    def run(self, name: str, pictures: Sequence[Pixels]) -> Outputs:
        """Every output of one network, for each picture."""
        side, outputs = self.manifest.networks[name].size, []
        for start in range(0, len(pictures), self.batch):
            outputs += self._runners[name](as_batch(pictures[start : start + self.batch], side))
        return outputs

    def _load_cpu(self, tuned: bool) -> None:
        def load(name: str) -> Runner:
            return for_cpu(self.manifest, name) if tuned else as_stored(self.manifest, name, CPU)

        with ThreadPoolExecutor(CORES) as pool:
            self._runners = dict(zip(self.manifest.networks, pool.map(load, self.manifest.networks), strict=True))
        self.provider, self.batch = CPU, min(max(CORES, 2), 16)

    def _load_cuda(self, tuned: bool) -> None:
        if not count_gpus():
            raise ModelError("no NVIDIA GPU was found")
        if CUDA not in onnxruntime.get_available_providers():
            raise ModelError("this build of ONNX Runtime has no CUDA provider")
        with contextlib.redirect_stdout(io.StringIO()):
            onnxruntime.preload_dlls()

        def load(name: str) -> Runner:
            runner, self.forms[name] = (
                for_gpu(self.manifest, name, CUDA) if tuned else (as_stored(self.manifest, name, CUDA), "as stored")
            )
            return lambda films: _gpu_thread.submit(runner, films).result()

        try:
            # cuDNN loads at the first run, so only a run shows that it is there; choosing a form makes one.
            self._runners = {name: _gpu_thread.submit(load, name).result() for name in self.manifest.networks}
        except ModelError:
            raise
        except Exception as error:  # ONNX Runtime's errors share no narrower base
            raise ModelError(f"CUDA did not load: {error}") from error
        self.provider, self.batch = CUDA, max(GPU_BATCHES)


def count_gpus() -> int:
    """Ask the driver: ONNX Runtime lists CUDA even without a GPU, and logs errors if it is tried."""
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return 0
    count = ctypes.c_int()
    return count.value if driver.cuInit(0) == 0 and driver.cuDeviceGetCount(ctypes.byref(count)) == 0 else 0
