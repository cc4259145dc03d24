"""Whole studies, from C-STORE to the report at Orthanc, beside the obvious build."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from pydicom import uid

from tests.benchmarks.intake import send
from tests.benchmarks.latency import pairs
from tests.benchmarks.timing import compare
from tests.support.films import save
from tests.support.peers import Orthanc
from tests.support.ports import reserved_port
from tests.support.site import Site, until


def seconds_a_study(orthanc, port, paths, options):
    """The first is not counted, since it warms everything up."""

    def reports():
        time.sleep(0.05)
        return len(
            orthanc.http.post(f"{orthanc.url}/tools/find", json={"Level": "Series", "Query": {"Modality": "SR"}}).json()
        )

    for some in (paths[:1], paths[1:]):
        wanted, started = reports() + len(some), time.perf_counter()
        send(port, "PRIORCHECK", "PACS", [some], 1, options)
        until(lambda wanted=wanted: reports() >= wanted, 600)
    return (time.perf_counter() - started) / len(some)


def saved(folder, syntax):
    for dataset in (each for pair in pairs() for each in pair):
        if syntax:
            dataset.compress(syntax)
        yield save(dataset, folder / f"{dataset.SOPInstanceUID}.dcm")


if __name__ == "__main__":
    os.environ["TCP_NODELAY"] = "1"
    for name, syntax, options in (("uncompressed", None, []), ("JPEG 2000", uid.JPEG2000Lossless, ["-xv"])):
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            orthanc, paths = Orthanc(folder), list(saved(folder / "files", syntax))
            with Site(folder, orthanc) as site, orthanc.run(LuaScripts=[]):
                ours = seconds_a_study(orthanc, site.serve().port, paths, options)
                site.stop()
                command = [
                    sys.executable,
                    "-m",
                    "tests.benchmarks.obvious",
                    str(port := reserved_port()),
                    str(orthanc.port),
                ]
                with subprocess.Popen(command, stdout=subprocess.PIPE) as obvious:
                    site.callback(obvious.kill)
                    obvious.stdout.readline()
                    theirs = seconds_a_study(orthanc, port, paths, options)
                    obvious.kill()
            compare(f"A whole study, {name}", ours, theirs, "the obvious build", 5)
