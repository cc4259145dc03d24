import os

import pytest
from hypothesis import HealthCheck, settings

from models.calibration.parameters import Calibration
from models.inference.analyser import Analyser
from models.inference.manifest import Manifest
from node.checks.context import Context
from node.records.films import Films
from node.records.records import Records
from storage.store import Store
from tests.support import films
from tests.support.pacs import ScriptedPacs
from tests.support.ports import release_ports
from tests.support.site import RememberingNetworks, Site
from tests.support.webhook import webhook

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
    report_multiple_bugs=False,
)
settings.load_profile("seeded")


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("PRIORCHECK_NO_SKIPS") and reporter.stats.get("skipped"):
        reporter.write_line("\nPRIORCHECK_NO_SKIPS is set, and tests were skipped.")
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.fixture(autouse=True)
def ports():
    yield
    release_ports()


@pytest.fixture(scope="session")
def manifest():
    return Manifest.load()


@pytest.fixture(scope="session")
def calibration(manifest):
    return Calibration.load(manifest)


@pytest.fixture(scope="session")
def networks(manifest):
    """As stored, since 8-bit kernels round a little differently on each kind of processor. Commands use those."""
    return RememberingNetworks(manifest, "cpu", False)


@pytest.fixture(scope="session")
def analyser(networks, calibration):
    return Analyser(networks, calibration.gate)


@pytest.fixture(scope="session")
def context(calibration):
    return Context.alone(calibration)


@pytest.fixture(scope="session")
def film_of(analyser):
    return lambda dataset: films.as_film(analyser, dataset)


@pytest.fixture
def store(tmp_path):
    with Store(tmp_path / "data", tmp_path / "key") as opened:
        yield opened


@pytest.fixture
def records(store, manifest, calibration):
    return Records(Films(store, manifest.versions), calibration)


@pytest.fixture
def pacs():
    with ScriptedPacs() as running:
        yield running


@pytest.fixture
def site(tmp_path, pacs, networks):
    """A node that is configured, with its PACS running. `site.start()` starts it."""
    with Site(tmp_path, pacs, networks) as configured:
        yield configured


@pytest.fixture
def hook():
    with webhook() as running:
        yield running
