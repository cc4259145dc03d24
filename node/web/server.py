"""/healthz, /readyz and /metrics."""

import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import uvicorn
from fastapi import FastAPI, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST

from node.errors import ConfigError
from node.settings import Web
from storage.errors import StoreError

if TYPE_CHECKING:
    from node.pipeline.service import Node


def application(node: "Node") -> FastAPI:
    app = FastAPI(openapi_url=None)

    @app.exception_handler(StoreError)
    def store_failed(*_: object) -> Response:
        return _answer(["the store cannot be read"])

    @app.get("/healthz")
    def healthy() -> Response:
        """Whether a restart would help."""
        dead = [worker for worker in node.workers if worker.ident and not worker.is_alive() and not node.draining]
        return _answer([f"{worker.name} has stopped" for worker in dead])

    @app.get("/readyz")
    def ready() -> Response:
        """Whether an image sent now would be taken and worked on. The PACS may be away."""
        faults = [f"{worker.name} is not working" for worker in node.workers if worker.trouble or not worker.is_alive()]
        if node.store.spool.free_bytes() < node.config.limits.free_disk_mb * 1e6:
            faults.append("the disk is nearly full")
        return _answer(["draining"] if node.draining else faults)

    @app.get("/metrics")
    def metrics() -> Response:
        return Response(node.metrics.render(), media_type=CONTENT_TYPE_LATEST)

    return app


@contextmanager
def serve_web(node: "Node", web: Web) -> Iterator[None]:
    try:
        listening = socket.create_server(
            (web.host, web.port), family=socket.AF_INET6 if ":" in web.host else socket.AF_INET
        )
    except OSError as error:
        raise ConfigError(
            f"the node cannot listen on {web.host}:{web.port}: {error.strerror}.\nChange it under [web]."
        ) from None
    settings = uvicorn.Config(
        application(node),
        log_config=None,
        log_level="critical",
        lifespan="off",
        server_header=False,
        limit_concurrency=100,
    )
    server = uvicorn.Server(settings)
    thread = threading.Thread(target=server.run, args=[[listening]], name="web", daemon=True)
    thread.start()
    try:
        yield
    finally:
        server.should_exit = True
        thread.join(5)


def _answer(faults: list[str]) -> Response:
    return PlainTextResponse("\n".join(faults or ["ok"]) + "\n", 503 if faults else 200)
