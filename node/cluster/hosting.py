"""A scheduler, or one machine's workers, with nothing open but TLS and nothing written to disk."""

import asyncio
import contextlib
import os
import signal
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import dask.config
from distributed import Nanny, Scheduler

from models.inference.networks import Device, count_gpus
from node.cluster.tasks import DEVICE
from node.cluster.trust import security

# Dask always opens a port for plain HTTP. This one serves nothing, to this machine only.
NO_PAGES: dict[str, Any] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
SETTINGS = {
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.limit": "1 hour",
}


def run_scheduler(address: str, key: Path | None, ready: Callable[[str], None]) -> None:
    trust = security(address, key)
    _run(lambda: [Scheduler(host=address, protocol=address.split(":")[0], security=trust, **NO_PAGES)], ready)


def run_workers(address: str, key: Path | None, device: Device, ready: Callable[[str], None]) -> None:
    """One for each GPU, or else one for all the cores. Each is started again if it dies."""
    trust, count = security(address, key), 0 if device == "cpu" else count_gpus()
    gpus = os.environ.get("CUDA_VISIBLE_DEVICES", ",".join(map(str, range(count)))).split(",")[:count]
    places = [{"CUDA_VISIBLE_DEVICES": gpu} for gpu in gpus] or [{}]
    with tempfile.TemporaryDirectory() as scratch:
        # With a memory limit Dask would spill pictures to disk, unencrypted.
        options: dict[str, Any] = {"security": trust, "nthreads": 1, "memory_limit": 0, "local_directory": scratch}
        options |= NO_PAGES
        _run(lambda: [Nanny(address, env=place | {DEVICE: device}, **options) for place in places], ready)


def _run(make: Callable[[], Sequence[Any]], ready: Callable[[str], None]) -> None:
    async def serve() -> None:
        stop = asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)

        async def host(server: Any) -> None:
            await server
            ready(server.address)
            await server.finished()

        servers = make()
        running = asyncio.gather(*map(host, servers))
        ends: list[asyncio.Future[Any]] = [running, asyncio.create_task(stop.wait())]
        await asyncio.wait(ends, return_when=asyncio.FIRST_COMPLETED)
        if running.done():
            running.result()
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(asyncio.gather(*(server.close() for server in servers)), 10)

    with dask.config.set(SETTINGS):
        asyncio.run(serve())
