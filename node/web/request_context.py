"""One request to the review pages: who makes it, and how it is answered."""

import hmac
import time
from collections.abc import Iterable
from functools import lru_cache
from typing import TYPE_CHECKING, Annotated, Any

from fastapi import Depends, Form, HTTPException, Path, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse

from node.config.settings import Web
from node.records.records import Casebook
from node.similar.cases import Finder
from node.web.access import Caller
from node.web.accounts import Accounts
from node.web.login_throttle import Doorkeeper
from node.web.rendering import templates
from node.web.sessions import Session, Sessions, new_token
from storage.browsing import Browsing

if TYPE_CHECKING:
    from node.service import Node

LARGEST_NUMBER = 2**63 - 1
Number = Annotated[int, Path(ge=1, le=LARGEST_NUMBER)]


class Desk:
    """What the pages share for as long as the node runs."""

    def __init__(self, node: "Node", web: Web) -> None:
        self.node, self.web = node, web
        self.accounts, self.browsing = Accounts(node.store), Browsing(node.store.db)
        self.sessions, self.doorkeeper = Sessions(self.accounts, 60 * web.idle_minutes), Doorkeeper(self.accounts)
        self.finder = lru_cache(maxsize=1)(self._new_finder)
        """One for each casebook, which the node replaces when its model changes."""

    def _new_finder(self, casebook: Casebook) -> Finder:
        return Finder(casebook.shelf, self.node.manifest, casebook.calibration)


class NotLoggedIn(Exception):
    pass


class Visit:
    def __init__(self, request: Request) -> None:
        self.request, self.now = request, time.time()
        self.desk: Desk = request.app.state.desk
        self.caller: Caller = request.state.caller
        self.config, self.casebook, self.browsing = self.desk.node.config, self.desk.node.casebook, self.desk.browsing
        self.shelf, self.store = self.casebook.shelf, self.casebook.store
        # Browsers share a host's cookies among its ports, and one machine may run two nodes.
        self._cookie = f"{'__Host-' * self.caller.secure}priorcheck-{self.desk.web.port}"
        self.token = request.cookies.get(self._cookie) or new_token()
        self.session: Session | None = self.desk.sessions.find(self.token, self.now)

    @property
    def reviewer(self) -> str:
        if self.session is None:
            raise NotLoggedIn
        return self.session.account.name

    def note(self, action: str, subject: object = "", patients: Iterable[str | None] = ()) -> None:
        """Put it in the trail, once for each patient."""
        with self.store.transaction():
            for patient in sorted(set(filter(None, patients))) or [""]:
                self.store.trail.add(self.now, self.reviewer, action, str(subject), patient or None)

    def page(self, template: str, status: int = 200, **values: Any) -> Response:
        shared: dict[str, Any] = {"seal": self.desk.sessions.seal(self.token), "reviewer": None, "now": self.now}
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


Anyone = Annotated[Visit, Depends(Visit)]


def _logged_in(visit: Anyone) -> Visit:
    if visit.session is None:
        raise NotLoggedIn
    visit.session.used = visit.now
    return visit


Reviewer = Annotated[Visit, Depends(_logged_in)]


def is_sealed(visit: Visit, seal: str) -> bool:
    return hmac.compare_digest(seal.encode(), visit.desk.sessions.seal(visit.token).encode())


def _acting(visit: Reviewer, seal: Annotated[str, Form()] = "") -> Visit:
    if not is_sealed(visit, seal):
        raise HTTPException(403, "That form was not from this login. Nothing was changed; open the page again.")
    return visit


Acting = Annotated[Visit, Depends(_acting)]
"""A reviewer who has sent one of our own forms."""
