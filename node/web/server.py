"""The web server: /healthz, /readyz and /metrics, with the review pages behind them."""

import ssl
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import uvicorn
from fastapi import FastAPI, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST

from node.config.settings import Web
from node.support.errors import ConfigError
from node.support.logs import log
from node.support.sockets import listen_on
from node.web.pages import review_pages
from node.web.request_context import WebState
from storage.errors import StoreError

if TYPE_CHECKING:
    from node.service import Node


def application(node: "Node", web: Web) -> FastAPI:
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

    if web.pages:
        app.mount("/", review_pages(WebState(node, web)))
    return app


@contextmanager
def serve_web(node: "Node", web: Web) -> Iterator[None]:
    """HTTPS has a port of its own, so that probes and scrapers need no certificate."""
    app = application(node, web)
    with ExitStack() as servers:
        servers.enter_context(_serving(app, web.host, web.port, None))
        if web.certificate and web.key:
            servers.enter_context(_serving(app, web.host, web.tls_port, _tls(web.certificate, web.key)))
        if web.address:
            log("review pages", address=web.address)
        yield


@contextmanager
def _serving(app: FastAPI, host: str, port: int, tls: ssl.SSLContext | None) -> Iterator[None]:
    listening = listen_on(host, port, "web")
    settings = uvicorn.Config(
        app,
        log_config=None,
        log_level="critical",
        lifespan="off",
        ws="none",
        server_header=False,
        # node.web.access decides which proxies to believe.
        proxy_headers=False,
        limit_concurrency=400,
        timeout_graceful_shutdown=2,
        ssl_context_factory=(lambda *_: tls) if tls else None,
    )
    server = uvicorn.Server(settings)
    thread = threading.Thread(target=server.run, args=[[listening]], name="web", daemon=True)
    thread.start()
    try:
        yield
    finally:
        server.should_exit = True
        thread.join(5)


def _tls(certificate: Path, key: Path) -> ssl.SSLContext:
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(certificate, key, password="")
    except OSError as error:
        raise ConfigError(
            f"{certificate} and {key}, named under [web], cannot be used: {error.strerror}.\n"
            "Give readable PEM files: the certificate, and its own key without a passphrase."
        ) from None
    return context


def _answer(faults: list[str]) -> Response:
    return PlainTextResponse("\n".join(faults or ["ok"]) + "\n", 503 if faults else 200)
