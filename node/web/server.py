"""The web server: /healthz, /readyz and /metrics, with the review pages behind them."""

import logging
import socket
import ssl
import threading
from collections.abc import Awaitable, Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from urllib.parse import urlencode

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import PlainTextResponse, RedirectResponse
from fastapi.staticfiles import StaticFiles
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.exceptions import HTTPException

from node.config.settings import Web
from node.support.errors import ConfigError
from node.support.logs import locate_error, log
from node.support.sockets import listen_on
from node.web import alerts, films, login, overview
from node.web.access import guard
from node.web.request_context import NotLoggedIn, RequestContext, RunningNode, WebState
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


def review_pages(web_state: WebState) -> FastAPI:
    app = FastAPI(openapi_url=None, redirect_slashes=False)
    app.state.web_state = web_state
    for module in (login, alerts, films, overview):
        app.include_router(module.router)
    app.mount("/static", StaticFiles(packages=[("node.web", "static")]))

    @app.middleware("http")
    async def guarded(request: Request, answer: Callable[[Request], Awaitable[Response]]) -> Response:
        async def or_apologise(request: Request) -> Response:
            try:
                return await answer(request)
            except Exception as error:  # noqa: BLE001 - the server would answer without our headers, and log nothing
                log("page failed", logging.ERROR, fault=locate_error(error))
                return PlainTextResponse("This page failed. The node's log says where.\n", 500)

        return await guard(web_state.web, request, or_apologise)

    @app.exception_handler(NotLoggedIn)
    def ask_for_login(request: Request, _: Exception) -> Response:
        path = request.scope["path"]
        return RedirectResponse("/login" + (f"?{urlencode({'to': path}, safe='/')}" if path != "/" else ""), 303)

    @app.exception_handler(HTTPException)
    def refuse(request: Request, error: HTTPException) -> Response:
        return RequestContext(request).page("refusal.html", error.status_code, words=error.detail)

    @app.exception_handler(RequestValidationError)
    def misunderstand(request: Request, _: Exception) -> Response:
        if request.method == "GET":
            return refuse(request, HTTPException(404, "There is no such page."))
        return refuse(request, HTTPException(400, "That form was incomplete or too long. Nothing was changed."))

    return app
