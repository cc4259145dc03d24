"""How fast images are taken in and synced, beside Orthanc, both sent by DCMTK's storescu."""

import os
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from pydicom import uid

from tests.benchmarks.latency import full_size, scan
from tests.benchmarks.timing import compare
from tests.support import needs
from tests.support.films import chest, save
from tests.support.pacs import ScriptedPacs
from tests.support.peers import Orthanc
from tests.support.site import Site


def send(port, called, calling, associations, at_once, options=()):
    command = [needs.program("storescu"), "-R", *options, "-aet", calling, "-aec", called, "127.0.0.1", str(port)]
    started = time.perf_counter()
    with ThreadPoolExecutor(at_once) as senders:
        list(
            senders.map(
                lambda paths: subprocess.run([*command, *paths], check=True),
                associations,
            )
        )
    return time.perf_counter() - started


def workloads(folder):
    def saved(count, make):
        return [save(make(), folder / f"{uid.generate_uid()}.dcm") for _ in range(count)]

    yield "40 radiographs of 15 MB, one sender", [saved(40, lambda: full_size(chest()))], 1, 2
    yield "40 radiographs of 15 MB, eight senders", [saved(5, lambda: full_size(chest())) for _ in range(8)], 8, 2
    yield "600 CT images of 0.5 MB", [saved(600, scan)], 1, 1.5
    yield "30 associations of one CT image", [saved(1, scan) for _ in range(30)], 1, 1


if __name__ == "__main__":
    # Without it DCMTK, and so Orthanc, waits 40 ms on every message.
    os.environ["TCP_NODELAY"] = "1"
    with tempfile.TemporaryDirectory() as scratch, ScriptedPacs() as pacs, Site(Path(scratch), pacs) as site:
        orthanc = Orthanc(Path(scratch))
        orthanc.node_port = site.port
        with orthanc.run(LuaScripts=[], SyncStorageArea=True):
            site.serve()
            for name, associations, at_once, target in workloads(Path(scratch, "files")):
                os.sync()
                theirs = send(orthanc.port, "PACS", "ROOM", associations, at_once)
                ours = send(site.port, "PRIORCHECK", "PACS", associations, at_once)
                compare(name, ours, theirs, "Orthanc", target)
                site.settle()
