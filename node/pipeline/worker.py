"""The threads that run the stages."""

import logging
import threading
import time
from collections.abc import Callable

from node.support.logs import Throttle, locate_error, log
from storage.errors import StoreError
from storage.store import Store
from storage.studies import State, Study

TRIES = 3


class Stopping(Exception):
    """The node is shutting down; the work is left for the next start."""


class Wakeup:
    """Signalled whenever the store has changed, to wake the threads that wait on it."""

    def __init__(self) -> None:
        self._condition = threading.Condition()
        self.signals = 0
        self.stopping = threading.Event()

    def signal(self) -> None:
        with self._condition:
            self.signals += 1
            self._condition.notify_all()

    def wait(self, signals: int, seconds: float) -> None:
        with self._condition:
            self._condition.wait_for(lambda: self.signals != signals, seconds)

    def wait_until(self, done: Callable[[], bool], seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        while True:
            signals = self.signals
            if done():
                return True
            if self.stopping.is_set():
                raise Stopping
            if time.monotonic() >= deadline:
                return False
            self.wait(signals, 0.2)


class Worker(threading.Thread):
    """Calls `step` for as long as it finds work. It also looks every `poll` seconds, for timers and other processes."""

    def __init__(
        self, name: str, step: Callable[[], bool], wakeup: Wakeup, poll: float = 0.25, eager: bool = True
    ) -> None:
        super().__init__(name=name, daemon=True)
        self._step, self._wakeup, self._poll, self._eager = step, wakeup, poll, eager
        self.last_error: str | None = None

    def run(self) -> None:
        throttle = Throttle()
        while not self._wakeup.stopping.is_set():
            signals = self._wakeup.signals
            try:
                worked, self.last_error = self._step(), None
            except Stopping:
                return
            except Exception as error:  # noqa: BLE001 - the store may come back, and the other stages go on
                self.last_error = str(error) if isinstance(error, StoreError) else locate_error(error)
                if throttle.allows(self.last_error):
                    log("stage failed", logging.ERROR, stage=self.name, error=self.last_error)
                self._wakeup.stopping.wait(1)
                continue
            if worked:
                self._wakeup.signal()
            elif self._eager:
                self._wakeup.wait(signals, self._poll)
            else:
                self._wakeup.stopping.wait(self._poll)


def attempt(store: Store, study: Study | None, work: Callable[[Study], None]) -> bool:
    """Do `work`, if there is a study. One that keeps raising fails alone; a failing store fails no study."""
    if study is None:
        return False
    try:
        work(study)
    except (StoreError, Stopping):
        raise
    except Exception as error:  # noqa: BLE001 - recorded as the study's reason
        reason = f"an internal error while {study.state}: {locate_error(error)}"
        log("study error", logging.ERROR, error=reason)
        if study.attempts + 1 < TRIES:
            store.studies.move(study, State(study.state), reason, due_at=time.time() + 1, attempts=study.attempts + 1)
        else:
            store.studies.move(study, State.FAILED, reason=reason)
    return True


def backoff(attempts: int, longest: float) -> float:
    return float(min(0.5 * 2 ** min(attempts, 30), longest))
