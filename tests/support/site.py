"""A hospital in a folder: a configuration, a PACS, and a node in this process or in its own."""

import contextlib
import json
import os
import subprocess
import sys
import time

import tomlkit
from pynetdicom import AE, build_context
from typer.testing import CliRunner

from models.inference.networks import Networks
from node.cli import app
from node.config.loading import load_config
from node.dicom.net import wire
from node.service import Node
from storage.store import Store
from storage.studies import BUSY
from tests.support.ports import reserved_port

PATIENCE = 90
COMMAND = [sys.executable, "-P", "-m", "node"]


class RememberingNetworks(Networks):
    """The real networks, run once for each picture however many tests use it."""

    def __init__(self, *args):
        self._outputs = {}
        super().__init__(*args)

    def run(self, name, pictures):
        keys = [(name, pixels.shape, pixels.tobytes()) for pixels in pictures]
        new = {key: pixels for key, pixels in zip(keys, pictures, strict=True) if key not in self._outputs}
        self._outputs.update(zip(new, super().run(name, list(new.values())), strict=True))
        return [self._outputs[key] for key in keys]


def until(condition, patience=PATIENCE):
    """For what happens in another process, which rings no bell here."""
    deadline = time.monotonic() + patience
    while not (outcome := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return outcome


def run(*arguments, **options):
    """The command as a user runs it."""
    return subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=300, **options)


def invoke(*arguments):
    """The command in this process, which saves its start. The node's own errors are raised."""
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def lines(output):
    return [json.loads(line) for line in output.splitlines()]


def associate(port, contexts, calling="PACS", called="PRIORCHECK", **options):
    return AE(calling).associate("127.0.0.1", port, contexts, called, evt_handlers=wire.handlers(30), **options)


def store_to(port, *datasets, **options):
    """The status of each C-STORE, or None where there was no answer."""
    kinds = {(each.SOPClassUID, each.file_meta.TransferSyntaxUID) for each in datasets}
    association = associate(port, [build_context(*kind) for kind in kinds], **options)
    try:
        return [
            association.send_c_store(each).get("Status") if association.is_established else None for each in datasets
        ]
    finally:
        association.release()


class Site(contextlib.ExitStack):
    def __init__(self, folder, pacs, networks=None):
        super().__init__()
        self.folder, self.pacs, self._networks = folder, pacs, networks
        self.port = pacs.node_port = reserved_port()
        self.file, self.log = folder / "priorcheck.toml", folder / "log"
        self.node = self.process = None
        self.settings = {
            "quiet_seconds": 0,
            "listen": {"port": self.port},
            "pacs": {"host": "127.0.0.1", "port": pacs.port, "ae_title": "PACS"},
            "limits": {"free_disk_mb": 0},
        }
        self.callback(self.stop)
        self.configure()

    def configure(self, **settings):
        for name, value in settings.items():
            self.settings[name] = self.settings.get(name, {}) | value if isinstance(value, dict) else value
        self.file.write_text(tomlkit.dumps(self.settings))
        self.config = load_config(self.file)

    def start(self, **settings):
        self.configure(**settings)
        self.node = Node(self.config, self._networks).__enter__()
        self.store = self.node.store
        return self

    def serve(self, *wrapper, **settings):
        """`priorcheck serve`, in a process of its own."""
        self.configure(**settings)
        with self.log.open("a") as log:
            seen = log.tell()
            command = [*wrapper, *COMMAND, "--config", self.file, "serve"]
            environment = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"}
            self.process = subprocess.Popen(command, stderr=log, env=environment)
        until(lambda: '"listening"' in self.log.read_text()[seen:] or self.process.poll() is not None)
        assert self.process.poll() is None, self.log.read_text()
        self.store = self.enter_context(Store(self.config.data_dir, self.config.key_path))
        return self

    def stop(self):
        if self.node:
            self.node.__exit__()
        if self.process:
            self.process.kill()
            self.process.wait()
        self.node = self.process = None

    def send(self, *datasets, **options):
        """Straight to the node; the PACS does not keep them."""
        statuses = store_to(self.port, *datasets, **options)
        assert statuses == [0] * len(datasets), (statuses, self.log.exists() and self.log.read_text()[-2000:])

    def forward(self, *datasets):
        """Through the PACS, one at a time, each to its end."""
        for dataset in datasets:
            self.pacs.add(dataset)
            self.send(dataset)
            self.settle()

    def settle(self, patience=PATIENCE):
        until(lambda: not any(self.store.studies.counts()[state] for state in BUSY), patience)

    def study(self, dataset):
        return self.store.studies.get(dataset.StudyInstanceUID)

    def results(self, dataset):
        return self.pacs.results(dataset.StudyInstanceUID)

    def cli(self, *arguments):
        return invoke("--config", self.file, *arguments)

    def json(self, *arguments):
        return lines(self.cli(*arguments, "--json"))

    def line(self, dataset):
        return next(
            each
            for each in self.json("show", dataset.StudyInstanceUID)
            if each["sop_instance_uid"] == dataset.SOPInstanceUID
        )
