"""An Analyser that shares its pictures among a cluster's workers."""

import contextlib
import logging
import threading
import time
from collections.abc import Callable, Sequence
from functools import partial

from distributed import Client

from models.inference.analyser import Analyser
from models.inference.analysis import Analysis
from models.inference.picture import Picture
from node.cluster import tasks
from node.cluster.trust import security
from node.config.settings import Cluster
from node.support.errors import NodeError, PeerUnavailable

SHARE = 16
"""The most pictures in one task."""
CONNECT_SECONDS, RETRY_SECONDS = 5, 30

# Its own log would break the node's format, and what matters comes back as an error.
logging.getLogger("distributed").setLevel(logging.CRITICAL)


class RemoteAnalyser:
    """Dask runs a dead worker's task again on another. What the cluster does not answer, `local` does."""

    def __init__(self, local: Analyser, settings: Cluster, live: bool, tell: Callable[[str], None]) -> None:
        self._local, self._address, self._tell = local, settings.scheduler, tell
        self._security = security(settings.scheduler, settings.key)
        # A live study's task goes ahead of an audit's.
        self._priority, self._patience = int(live), settings.timeout
        self._client: Client | None = None
        self._model, self._workers, self._retry_at = "", 1, 0.0
        self._lock = threading.RLock()

    @property
    def batch(self) -> int:
        return SHARE * self._workers if self._client else self._local.batch

    def connect(self) -> Client:
        with self._lock:
            if self._client is None:
                try:
                    self._client = Client(
                        self._address, timeout=CONNECT_SECONDS, security=self._security, set_as_default=False
                    )
                except (OSError, ValueError) as error:
                    raise PeerUnavailable(
                        f"the scheduler at {self._address} cannot be reached.\n"
                        "Check that it is running, and that it has the same key."
                    ) from error
                self._client.register_plugin(model := tasks.Model(self._local.networks.manifest))
                self._model = model.name
            self._workers = len(self._client.nthreads())
            if not self._workers:
                raise PeerUnavailable(
                    f"the scheduler at {self._address} has no workers.\nStart some with `priorcheck cluster workers`."
                )
            return self._client

    def analyse(self, pictures: Sequence[Picture]) -> list[Analysis | str]:
        if pictures and time.monotonic() >= self._retry_at:
            try:
                return self._shared_out(pictures)
            except Exception as error:  # noqa: BLE001 - whatever it was, the films can still be analysed here
                ours = isinstance(error, NodeError)
                why = str(error).split(".\n")[0] if ours else f"it failed ({type(error).__name__})"
                self._tell(f"Analysing on this machine, since the cluster cannot be used: {why}.")
                self.close()
                self._retry_at = time.monotonic() + RETRY_SECONDS
        return self._local.analyse(pictures)

    def close(self) -> None:
        with self._lock, contextlib.suppress(OSError):
            client, self._client = self._client, None
            if client:
                client.close(timeout=CONNECT_SECONDS)

    def _shared_out(self, pictures: Sequence[Picture]) -> list[Analysis | str]:
        client = self.connect()
        size = min(-(-len(pictures) // self._workers), SHARE)
        shares = (tuple(pictures[start : start + size]) for start in range(0, len(pictures), size))
        submit = partial(client.submit, tasks.analyse, self._model, pure=False, priority=self._priority)
        futures = list(map(submit, shares))
        return [outcome for future in futures for outcome in future.result(self._patience)]
