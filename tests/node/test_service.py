"""The node in a process of its own."""

import json
import re
import resource
import signal
import sys

import psutil
import pytest

from tests.benchmarks import faults
from tests.support import needs
from tests.support.films import chest, film, labelled, retaken
from tests.support.reports import verdicts
from tests.support.site import run, store_to, until

linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")


def test_kills_and_outages_lose_nothing_and_double_nothing(tmp_path):
    labelled()
    counts = faults.run(tmp_path, studies=40, kills=5, seed=0)
    assert (counts["studies"], counts["kills"], counts["lost"], counts["doubled"]) == (40, 5, 0, 0)


def test_sigterm_drains_and_a_second_node_is_refused(site):
    site.serve(quiet_seconds=1)
    second = run("--config", site.file, "serve")
    assert (second.returncode, "already running" in second.stderr) == (1, True)
    status = site.json("status")[0]
    assert (status["running"], status["provider"].endswith("ExecutionProvider")) == (True, True)

    site.send(image := film(chest()))
    children = psutil.Process(site.process.pid).children()
    site.process.send_signal(signal.SIGTERM)
    assert site.process.wait(60) == 0
    assert (len(site.results(image)), site.json("status")[0]["running"]) == (1, False)
    assert not [child for child in children if child.is_running()]
    assert {json.loads(line)["level"] for line in site.log.read_text().splitlines()} == {"info"}


@linux
def test_the_node_connects_to_its_peers_and_nothing_else(site, tmp_path):
    trace = tmp_path / "trace"
    site.pacs.add(film(chest()))
    site.serve(
        needs.program("strace"),
        "-f",
        "-qq",
        "--seccomp-bpf",
        "-e",
        "trace=connect,sendto,sendmsg,sendmmsg",
        "-s",
        "0",
        "-o",
        trace,
    )
    (node,) = psutil.Process(site.process.pid).children()
    try:
        site.forward(follow_up := film(retaken(1), on=9))
        assert {child.environ()["ORT_DISABLE_TELEMETRY"] for child in node.children()} == {"1"}
    finally:
        node.terminate()
    site.process.wait(60)
    assert verdicts(*site.results(follow_up)) == ["match"]
    addresses = set(re.findall(r"\{sa_family=AF_INET6?, [^}]*\}", trace.read_text()))
    assert addresses == {f'{{sa_family=AF_INET, sin_port=htons({site.pacs.port}), sin_addr=inet_addr("127.0.0.1")}}'}


@linux
def test_a_disk_that_takes_no_more_refuses_images_and_recovers(site):
    """A limit on the size of files makes every write fail, as a full disk does."""
    site.serve(quiet_seconds=1).send(before := film(chest()))
    resource.prlimit(site.process.pid, resource.RLIMIT_FSIZE, (4000, resource.RLIM_INFINITY))
    after = film(retaken(1), on=9)
    assert store_to(site.port, after) == [0xA700]
    until(lambda: "stage failed" in site.log.read_text())
    resource.prlimit(site.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    site.forward(after)
    assert [verdicts(*site.results(each)) for each in (before, after)] == [["no_prior"], ["match"]]


def test_a_locked_database_refuses_images_and_recovers(site):
    site.serve()
    image = film(chest())
    with site.store.transaction():
        assert store_to(site.port, image) == [0xA700]
    assert site.store.spool.names() == set()
    site.forward(image)
    assert len(site.results(image)) == 1
