"""On a busy machine the listener goes first, since a sender waits on it; then the analysis; then an audit."""

import contextlib
import os
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
ANALYSIS, AUDIT = 10, 19


def lower_priority(niceness: int = ANALYSIS) -> None:
    """On Linux each thread has its own priority, which the threads and processes that it starts inherit."""
    if sys.platform == "linux":
        with contextlib.suppress(OSError):  # a sandbox may forbid it
            own = os.getpriority(os.PRIO_PROCESS, os.getpid())
            os.setpriority(os.PRIO_PROCESS, threading.get_native_id(), own + niceness)


def at_low_priority(make: Callable[[], T], niceness: int = ANALYSIS) -> T:
    """Make something whose own threads and processes have a lower priority."""
    with ThreadPoolExecutor(1, initializer=lower_priority, initargs=(niceness,)) as thread:
        return thread.submit(make).result()
