"""Stop calling an unreachable peer for a while, so that studies do not each wait for a timeout."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager

from node.pipeline.worker import backoff
from node.records.status import OUTAGE
from node.support.errors import PeerError, PeerUnavailable
from node.support.logs import log
from storage.node_state import NodeState

LONGEST_PAUSE = 15


class Outage:
    """The state is in the store, where `status` shows it and `retry` clears it."""

    def __init__(self, node_state: NodeState, peer: str, use: str, timeout: float) -> None:
        self._node_state, self._name, self._timeout = node_state, f"{peer} ({use})", timeout

    def retry_at(self) -> float:
        return float((self._node_state.get(OUTAGE + self._name) or {}).get("retry_at", 0))

    @contextmanager
    def watch(self) -> Iterator[None]:
        """Raises the last error again, at once, while the pause lasts."""
        known, started = self._node_state.get(OUTAGE + self._name), time.time()
        if known and started < known["retry_at"]:
            raise (PeerUnavailable if known["away"] else PeerError)(known["error"])
        try:
            yield
        except PeerError as error:
            away = isinstance(error, PeerUnavailable)
            if away or time.time() - started >= self._timeout:
                attempts, since = (known["attempts"] + 1, known["since"]) if known else (1, started)
                retry_at = time.time() + backoff(attempts, LONGEST_PAUSE)
                state = {"error": str(error), "away": away, "since": since, "attempts": attempts, "retry_at": retry_at}
                self._node_state.set(OUTAGE + self._name, state)
                if not known:
                    log("peer away", logging.WARNING, peer=self._name, error=str(error))
            elif known:
                self._over()
            raise
        if known:
            self._over()

    def _over(self) -> None:
        self._node_state.set(OUTAGE + self._name, None)
        log("peer back", peer=self._name)
