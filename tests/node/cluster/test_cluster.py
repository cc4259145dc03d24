import contextlib
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from distributed import Client

from models.inference.analyser import Analyser
from models.inference.networks import Networks
from models.inference.picture import Picture
from node.cluster.remote import RemoteAnalyser
from node.cluster.trust import security
from node.support.errors import NodeError, PeerUnavailable
from tests.support.cluster import running_cluster
from tests.support.films import ANN, BETH, LATERAL, film, pixels, save
from tests.support.ports import reserved_port
from tests.support.reports import verdicts
from tests.support.site import invoke, lines, until


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with running_cluster(tmp_path_factory.mktemp("cluster"), workers=2) as settings:
        yield settings


@pytest.fixture(scope="module")
def watcher(cluster):
    with Client(cluster.scheduler, security=security(cluster.scheduler, cluster.key), set_as_default=False) as client:
        yield client


def tasks_done(watcher):
    return watcher.run(lambda dask_worker: dask_worker.state.executed_count)


def test_an_audit_on_the_cluster_gives_what_one_machine_does(cluster, watcher, tmp_path):
    for day, name in enumerate([*ANN[:2], LATERAL, BETH[0]]):
        save(film(name, on=day), tmp_path / "films" / f"{day}.dcm")
    audit, before = ("audit", tmp_path / "films", "--out", tmp_path / "out", "--json"), tasks_done(watcher)
    shared = lines(invoke(*audit, "--scheduler", cluster.scheduler, "--cluster-key", cluster.key))
    assert all(count > before[worker] for worker, count in tasks_done(watcher).items())
    assert [line["alerts"] for line in shared] == [[], [], [], ["wrong_patient"]]
    assert shared == lines(invoke(*audit))


def test_the_node_analyses_on_the_cluster(cluster, watcher, site):
    before = sum(tasks_done(watcher).values())
    site.start(cluster=cluster.model_dump(mode="json")).forward(film(ANN[0]), later := film(ANN[1], on=9))
    assert (verdicts(*site.results(later)), sum(tasks_done(watcher).values())) == (["match"], before + 2)


def test_another_key_is_not_let_in(cluster, analyser, tmp_path):
    invoke("cluster", "key", tmp_path / "other")
    with pytest.raises(PeerUnavailable, match="has the same key"):
        RemoteAnalyser(analyser, cluster.model_copy(update={"key": tmp_path / "other"}), False, print).connect()


def test_a_worker_that_dies_at_work_loses_nothing(cluster, watcher, analyser):
    analyser = Analyser(Networks(analyser.networks.manifest), analyser.gate)
    pictures, told = [Picture.of(pixels(name)) for name in ANN[:4]], []
    processes = watcher.run(lambda: psutil.Process().pid)
    with (
        contextlib.closing(RemoteAnalyser(analyser, cluster, False, told.append)) as remote,
        ThreadPoolExecutor() as pool,
    ):
        outcomes = pool.submit(remote.analyse, pictures)
        busy = until(lambda: next((worker for worker, tasks in watcher.processing().items() if tasks), None))
        psutil.Process(processes[busy]).kill()
        assert [each.to_bytes() for each in outcomes.result()] == [
            each.to_bytes() for each in analyser.analyse(pictures)
        ]
    assert told == []


def test_the_node_goes_on_by_itself_when_the_scheduler_is_away(site, caplog):
    site.start(cluster={"scheduler": f"tcp://127.0.0.1:{reserved_port()}"}).forward(image := film(ANN[0]))
    assert verdicts(*site.results(image)) == ["no_prior"]
    assert "cluster away" in caplog.messages


@pytest.mark.parametrize(
    "address", ["tcp://scheduler.example.org:8786", "scheduler.example.org:8786", "tls://127.0.0.1:1"]
)
def test_no_picture_leaves_the_machine_without_tls(address):
    with pytest.raises(NodeError, match="only over TLS"):
        security(address, None)
