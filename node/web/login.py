"""Logging in and out, and a reviewer's own password."""

import logging
import re
from typing import Annotated

from fastapi import APIRouter, Form, HTTPException, Response

from node.support.errors import NodeError
from node.support.logs import Throttle, log
from node.web.accounts import SHORTEST, Account
from node.web.login_throttle import TooSoon
from node.web.rendering import sentence, span
from node.web.request_context import Acting, Anyone, RequestContext, Reviewer, has_csrf_token

router = APIRouter()
Text = Annotated[str, Form()]
OWN_PAGE = re.compile(r"/(queue|rate|(alerts|films)/[0-9]+(/timeline|/similar)?)")
"""Where a login may lead, beside the list of alerts."""
_throttle = Throttle()


@router.get("/login")
def login_page(context: Anyone, to: str = "/") -> Response:
    return context.go_to(_own(to)) if context.session else _form(context, to)


@router.post("/login")
def log_in(context: Anyone, name: Text = "", password: Text = "", csrf_token: Text = "", to: Text = "/") -> Response:
    if not has_csrf_token(context, csrf_token):
        return _form(context, to, 403, "That form was out of date, or cookies are blocked. Try again.")
    try:
        account = _admit(context, name, password)
    except HTTPException as refusal:
        return _form(context, to, refusal.status_code, refusal.detail)
    _begin(context, account)
    context.add_to_trail("logged in", context.caller.address)
    return context.go_to(_own(to))


@router.post("/logout")
def log_out(context: Acting) -> Response:
    context.web_state.sessions.end(context.token)
    context.add_to_trail("logged out")
    return context.go_to("/login")


@router.get("/pulse")
def pulse(context: Anyone) -> Response:
    """What an open page asks now and then. It does not count as activity, so it keeps nobody logged in."""
    return Response(str(context.browsing.count_open())) if context.session else Response(status_code=401)


@router.get("/password")
def password_page(context: Reviewer) -> Response:
    return context.page("password.html", shortest=SHORTEST)


@router.post("/password")
def change_password(context: Acting, old: Text = "", new: Text = "", again: Text = "") -> Response:
    try:
        if new != again:
            raise NodeError("the two new passwords differ.")
        account = context.web_state.accounts.set_password(_admit(context, context.reviewer, old).name, new)
    except HTTPException as refusal:
        return context.page("password.html", refusal.status_code, shortest=SHORTEST, problem=refusal.detail)
    except NodeError as error:
        return context.page("password.html", 400, shortest=SHORTEST, problem=sentence(error))
    _begin(context, account)
    context.add_to_trail("set a reviewer's password", account.name)
    return context.go_to("/", "Your password is changed, and you are logged out everywhere else.")


def _admit(context: RequestContext, name: str, password: str) -> Account:
    address = context.caller.address
    try:
        if account := context.web_state.login_throttle.admit(name, password, address, context.now):
            return account
    except TooSoon as soon:
        raise HTTPException(429, f"Too many tries. Wait {span(soon.seconds)}.") from None
    # A name that is nobody's is kept nowhere: it is often a password in the wrong field.
    if known := context.web_state.accounts.get(name):
        context.store.trail.add(context.now, known.name, "gave a wrong password", address)
    if _throttle.allows(address):
        log("login refused", logging.WARNING, address=address)
    raise HTTPException(403, "The name or the password is wrong.")


def _begin(context: RequestContext, account: Account) -> None:
    sessions = context.web_state.sessions
    sessions.end(context.token)
    context.token = sessions.begin(account, context.now)
    context.session = sessions.find(context.token, context.now)


def _form(context: RequestContext, to: str, status: int = 200, problem: str = "") -> Response:
    return context.page("login.html", status, to=_own(to), problem=problem, nobody=not context.web_state.accounts.all())


def _own(path: str) -> str:
    return path if OWN_PAGE.fullmatch(path) else "/"
