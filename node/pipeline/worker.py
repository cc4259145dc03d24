"""The threads that carry studies along."""

import logging
import threading
import time
from collections.abc import Callable

from node.support.logs import Throttle, fault, log
from storage.errors import StoreError
from storage.store import Store
from storage.studies import State, Study

TRIES = 3


class Stopping(Exception):
    """The node is shutting down; the work is left for the next start."""


class Bell:
    """Rung whenever the store has changed, to wake whoever waits on it."""

    def __init__(self) -> None:
        self._condition = threading.Condition()
        self.rings = 0
        self.stopping = threading.Event()

    def ring(self) -> None:
        with self._condition:
            self.rings += 1
            self._condition.notify_all()

    def wait(self, rings: int, seconds: float) -> None:
        with self._condition:
            self._condition.wait_for(lambda: self.rings != rings, seconds)

    def wait_until(self, done: Callable[[], bool], seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        while True:
            rings = self.rings
            if done():
                return True
            if self.stopping.is_set():
                raise Stopping
            if time.monotonic() >= deadline:
                return False
            self.wait(rings, 0.2)


class Worker(threading.Thread):
    """Calls `step` for as long as it finds work. It also looks every `poll` seconds, for timers and other processes."""

    def __init__(self, name: str, step: Callable[[], bool], bell: Bell, poll: float = 0.25, eager: bool = True) -> None:
        super().__init__(name=name, daemon=True)
        self._step, self._bell, self._poll, self._eager = step, bell, poll, eager
        self.trouble: str | None = None

    def run(self) -> None:
        throttle = Throttle()
        while not self._bell.stopping.is_set():
            rings = self._bell.rings
            try:
                worked, self.trouble = self._step(), None
            except Stopping:
                return
            except Exception as error:  # noqa: BLE001 - the store may come back, and the other stages go on
                self.trouble = str(error) if isinstance(error, StoreError) else fault(error)
                if throttle.allows(self.trouble):
                    log("stage failed", logging.ERROR, stage=self.name, error=self.trouble)
                self._bell.stopping.wait(1)
                continue
            if worked:
                self._bell.ring()
            elif self._eager:
                self._bell.wait(rings, self._poll)
            else:
                self._bell.stopping.wait(self._poll)


def attempt(store: Store, study: Study | None, work: Callable[[Study], None]) -> bool:
    """Do `work`, if there is a study. One that keeps raising fails alone; a failing store fails no study."""
    if study is None:
        return False
    try:
        work(study)
    except (StoreError, Stopping):
        raise
    except Exception as error:  # noqa: BLE001 - recorded as the study's reason
        reason = f"an internal error while {study.state}: {fault(error)}"
        log("study error", logging.ERROR, error=reason)
        if study.attempts + 1 < TRIES:
            store.studies.move(
                study, State(study.state), reason=reason, attempts=study.attempts + 1, due_at=time.time() + 1
            )
        else:
            store.studies.move(study, State.FAILED, reason=reason)
    return True


def backoff(attempts: int, longest: float) -> float:
    return float(min(0.5 * 2 ** min(attempts, 30), longest))
