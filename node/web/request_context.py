"""One request to the review pages: who makes it, and how it is answered."""

import hmac
import time
from collections.abc import Iterable
from functools import lru_cache
from typing import Annotated, Any, Protocol

from fastapi import Depends, Form, HTTPException, Path, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse

from models.inference.manifest import Manifest
from node.config.settings import Config, Web
from node.records.records import Records
from node.similar.cases import CaseFinder
from node.web.access import Caller
from node.web.accounts import Accounts
from node.web.login_throttle import LoginThrottle
from node.web.metrics import Metrics
from node.web.rendering import templates
from node.web.sessions import Session, Sessions, new_token
from storage.store import Store

LARGEST_NUMBER = 2**63 - 1
Number = Annotated[int, Path(ge=1, le=LARGEST_NUMBER)]


class RunningNode(Protocol):
    """What the web server needs of the node. `records` and `manifest` are replaced when the model changes."""

    config: Config
    store: Store
    records: Records
    manifest: Manifest
    metrics: Metrics

    def why_unhealthy(self) -> list[str]: ...

    def why_not_ready(self) -> list[str]: ...


class WebState:
    """What the pages share for as long as the node runs."""

    def __init__(self, node: RunningNode, web: Web) -> None:
        self.node, self.web = node, web
        self.accounts = Accounts(node.store)
        self.sessions = Sessions(self.accounts, 60 * web.idle_minutes)
        self.login_throttle = LoginThrottle(self.accounts)
        self.finder = lru_cache(maxsize=1)(self._new_finder)
        """A new one when the node's model changes."""

    def _new_finder(self, records: Records) -> CaseFinder:
        return CaseFinder(records.films, self.node.manifest, records.calibration)


class NotLoggedIn(Exception):
    pass


class RequestContext:
    def __init__(self, request: Request) -> None:
        self.request, self.now = request, time.time()
        self.web_state: WebState = request.app.state.web_state
        self.caller: Caller = request.state.caller
        self.config, self.records = self.web_state.node.config, self.web_state.node.records
        self.films, self.store, self.browsing = self.records.films, self.records.store, self.records.store.browsing
        # Browsers share a host's cookies among its ports, and one machine may run two nodes.
        self._cookie = f"{'__Host-' * self.caller.secure}priorcheck-{self.web_state.web.port}"
        self.token = request.cookies.get(self._cookie) or new_token()
        self.session: Session | None = self.web_state.sessions.find(self.token, self.now)

    @property
    def reviewer(self) -> str:
        if self.session is None:
            raise NotLoggedIn
        return self.session.account.name

    def add_to_trail(self, action: str, subject: object = "", patients: Iterable[str | None] = ()) -> None:
        """Put it in the trail, once for each patient."""
        self.store.trail.add(self.now, self.reviewer, action, str(subject), *patients)

    def page(self, template: str, status: int = 200, **values: Any) -> Response:
        csrf_token = self.web_state.sessions.csrf_token(self.token)
        shared: dict[str, Any] = {"csrf_token": csrf_token, "reviewer": None, "now": self.now}
        if self.session:
            shared |= {"reviewer": self.reviewer, "news": self.session.news, "open_alerts": self.browsing.count_open()}
            self.session.news = ""
        return self._with_cookie(HTMLResponse(templates.get_template(template).render(shared | values), status))

    def go_to(self, path: str, news: str = "") -> Response:
        if self.session and news:
            self.session.news = news
        return self._with_cookie(RedirectResponse(path, 303))

    def _with_cookie(self, response: Response) -> Response:
        # Only when it is new: a slow page must not put back the token from before a login.
        if self.token != self.request.cookies.get(self._cookie):
            response.set_cookie(self._cookie, self.token, secure=self.caller.secure, httponly=True, samesite="lax")
        return response


Anyone = Annotated[RequestContext, Depends(RequestContext)]


def _logged_in(context: Anyone) -> RequestContext:
    if context.session is None:
        raise NotLoggedIn
    context.session.used = context.now
    return context


Reviewer = Annotated[RequestContext, Depends(_logged_in)]


def has_csrf_token(context: RequestContext, csrf_token: str) -> bool:
    return hmac.compare_digest(csrf_token.encode(), context.web_state.sessions.csrf_token(context.token).encode())


def _acting(context: Reviewer, csrf_token: Annotated[str, Form()] = "") -> RequestContext:
    if not has_csrf_token(context, csrf_token):
        raise HTTPException(403, "That form was not from this login. Nothing was changed; open the page again.")
    return context


Acting = Annotated[RequestContext, Depends(_acting)]
"""A reviewer who has sent one of our own forms."""
