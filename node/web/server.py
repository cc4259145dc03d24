"""The web server: /healthz, /readyz and /metrics, with the review pages behind them."""

import socket
import ssl
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import uvicorn
from fastapi import FastAPI, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST

from node.config.settings import Web
from node.support.errors import ConfigError
from node.support.logs import log
from node.support.sockets import listen_on
from node.web.pages import review_pages
from node.web.request_context import RunningNode, WebState
from storage.errors import StoreError


def application(node: RunningNode, web: Web) -> FastAPI:
    app = FastAPI(openapi_url=None)

    @app.exception_handler(StoreError)
    def store_failed(*_: object) -> Response:
        return _answer(["the store cannot be read"])

    @app.get("/healthz")
    def healthy() -> Response:
        return _answer(node.why_unhealthy())

    @app.get("/readyz")
    def ready() -> Response:
        return _answer(node.why_not_ready())

    @app.get("/metrics")
    def metrics() -> Response:
        return Response(node.metrics.render(), media_type=CONTENT_TYPE_LATEST)

    if web.pages:
        app.mount("/", review_pages(WebState(node, web)))
    return app


@contextmanager
def serve_web(node: RunningNode, web: Web) -> Iterator[Web]:
    """Gives the settings with the port in use. HTTPS has its own, so that probes and scrapers need no certificate."""
    with ExitStack() as servers:
        plain = servers.enter_context(listen_on(web.host, web.port, "web"))
        app = application(node, web := web.model_copy(update={"port": plain.getsockname()[1]}))
        servers.enter_context(_serving(app, plain, None))
        if web.certificate and web.key:
            tls = _tls(web.certificate, web.key)
            servers.enter_context(_serving(app, listen_on(web.host, web.tls_port, "web"), tls))
        if web.address:
            log("review pages", address=web.address)
        yield web


@contextmanager
def _serving(app: FastAPI, listening: socket.socket, tls: ssl.SSLContext | None) -> Iterator[None]:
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
