"""Locks on a data folder, between threads and processes. The system lets go of one when its holder dies."""

from pathlib import Path

from filelock import FileLock, Timeout

from storage.errors import StoreError


def lock(folder: Path, name: str) -> FileLock:
    return FileLock(folder / f"{name}.lock", mode=0o600, poll_interval=0.004)


def claim(folder: Path) -> FileLock:
    """Take the lock that only one node on a data folder can hold."""
    serving = FileLock(folder / "serve.lock", mode=0o600, thread_local=False)
    try:
        # A command that only looks whether a node runs holds the lock for a moment.
        serving.acquire(timeout=0.5)
    except Timeout:
        raise StoreError(f"a node is already running on {folder}.\nStop it first, or use another data_dir.") from None
    return serving


def is_served(folder: Path) -> bool:
    """Whether a node is running on a data folder."""
    try:
        with lock(folder, "serve").acquire(timeout=0.05, poll_interval=0.01):
            return False
    except Timeout:
        return True


class FairLock:
    """Re-entrant. A waiter holds a second lock, so an audit that takes it over and over cannot starve the node."""

    def __init__(self, folder: Path, name: str) -> None:
        self._lock, self._turnstile = lock(folder, name), lock(folder, f"{name}-turn")

    def __enter__(self) -> None:
        if self._lock.is_locked:
            self._lock.acquire()
        else:
            with self._turnstile:
                self._lock.acquire()

    def __exit__(self, *_: object) -> None:
        self._lock.release()
