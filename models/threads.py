"""Work on the next items while the caller is busy with this one."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

S = TypeVar("S")
T = TypeVar("T")


def ahead(work: Callable[[S], T], items: Iterable[S], threads: int, count: Callable[[], int]) -> Iterator[tuple[S, T]]:
    pool, pending = ThreadPoolExecutor(threads), deque[tuple[S, Future[T]]]()
    try:
        for item in items:
            pending.append((item, pool.submit(work, item)))
            if len(pending) > count():
                first, future = pending.popleft()
                yield first, future.result()
        yield from ((item, future.result()) for item, future in pending)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
