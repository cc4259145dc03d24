"""What runs on a worker."""

import os
import tempfile
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from distributed import Worker, WorkerPlugin, get_worker

from models.calibration.parameters import Calibration
from models.inference.analyser import Analyser
from models.inference.analysis import Analysis
from models.inference.manifest import MANIFEST, Manifest, digest
from models.inference.networks import Networks
from models.inference.picture import Picture
from node import __version__
from node.support.errors import NodeError

DEVICE = "PRIORCHECK_DEVICE"


class Model(WorkerPlugin):
    """A model's files. The scheduler hands them to every worker, also to one that joins later."""

    idempotent = True

    def __init__(self, manifest: Manifest) -> None:
        names = (MANIFEST, *manifest.files, *(path.name for path in manifest.folder.glob("calibration.*")))
        self._files = {name: (manifest.folder / name).read_bytes() for name in sorted(names)}
        self._version = __version__
        self.name = f"priorcheck-{__version__}-{digest(b''.join(self._files.values()))[:12]}"

    def setup(self, worker: Worker) -> None:
        """Loading waits for the first task, since here it would stop the worker's heartbeat."""

    @cached_property
    def analyser(self) -> Analyser:
        if self._version != __version__:
            raise NodeError(f"a worker runs priorcheck {__version__}, and not {self._version}")
        with tempfile.TemporaryDirectory() as folder:
            for name, content in self._files.items():
                Path(folder, name).write_bytes(content)
            manifest = Manifest.load(Path(folder))
            networks = Networks(manifest, os.environ.get(DEVICE, "auto"))  # type: ignore[arg-type]
            return Analyser(networks, Calibration.load(manifest).gate)


def analyse(model: str, pictures: Sequence[Picture]) -> list[Analysis | str]:
    plugin = get_worker().plugins[model]
    assert isinstance(plugin, Model)
    return plugin.analyser.analyse(pictures)
