"""Choose where the networks run: here, or on a cluster."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

from models.inference.analyser import Analyser
from node.config.settings import Cluster
from node.records.analysing import BatchAnalyser


@contextmanager
def analysing(
    local: Analyser, settings: Cluster | None, live: bool, tell: Callable[[str], None]
) -> Iterator[BatchAnalyser]:
    """An audit fails at once if the cluster is not there. The live node goes on without it."""
    if settings is None:
        yield local
        return
    from node.cluster.remote import RemoteAnalyser

    with closing(RemoteAnalyser(local, settings, live, tell)) as remote:
        if not live:
            remote.connect()
        yield remote
