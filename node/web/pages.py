"""The review pages, put together."""

import logging
from collections.abc import Awaitable, Callable
from urllib.parse import urlencode

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import PlainTextResponse, RedirectResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from node.support.logs import locate_error, log
from node.web import alerts, films, login, overview
from node.web.access import guard
from node.web.request_context import NotLoggedIn, RequestContext, WebState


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
