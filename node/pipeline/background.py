"""A sender waits for each image to be taken, so on a busy machine the listener goes ahead of the analysis."""

import os
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
NICENESS = 10


def stand_back() -> None:
    """On Linux each thread has its own priority, which the threads and processes that it starts inherit."""
    if sys.platform == "linux":
        thread = threading.get_native_id()
        os.setpriority(os.PRIO_PROCESS, thread, min(os.getpriority(os.PRIO_PROCESS, os.getpid()) + NICENESS, 19))


def standing_back(make: Callable[[], T]) -> T:
    """Make something whose own threads and processes stand back."""
    with ThreadPoolExecutor(1, initializer=stand_back) as thread:
        return thread.submit(make).result()
