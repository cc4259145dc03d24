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
from node.web.request_context import Acting, Anyone, Reviewer, Visit, is_sealed

router = APIRouter()
Text = Annotated[str, Form()]
OWN_PAGE = re.compile(r"/(queue|rate|(alerts|films)/[0-9]+(/timeline|/similar)?)")
"""Where a login may lead, beside the list of alerts."""
_throttle = Throttle()


@router.get("/login")
def login_page(visit: Anyone, to: str = "/") -> Response:
    return visit.go_to(_own(to)) if visit.session else _form(visit, to)


@router.post("/login")
def log_in(visit: Anyone, name: Text = "", password: Text = "", seal: Text = "", to: Text = "/") -> Response:
    if not is_sealed(visit, seal):
        return _form(visit, to, 403, "That form was out of date, or cookies are blocked. Try again.")
    try:
        account = _admit(visit, name, password)
    except HTTPException as refusal:
        return _form(visit, to, refusal.status_code, refusal.detail)
    _begin(visit, account)
    visit.note("logged in", visit.caller.address)
    return visit.go_to(_own(to))


@router.post("/logout")
def log_out(visit: Acting) -> Response:
    visit.desk.sessions.end(visit.token)
    visit.note("logged out")
    return visit.go_to("/login")


@router.get("/pulse")
def pulse(visit: Anyone) -> Response:
    """What an open page asks now and then. It is no sign of life, so it keeps nobody logged in."""
    return Response(str(visit.browsing.count_open())) if visit.session else Response(status_code=401)


@router.get("/password")
def password_page(visit: Reviewer) -> Response:
    return visit.page("password.html", shortest=SHORTEST)


@router.post("/password")
def change_password(visit: Acting, old: Text = "", new: Text = "", again: Text = "") -> Response:
    try:
        if new != again:
            raise NodeError("the two new passwords differ.")
        account = visit.desk.accounts.set_password(_admit(visit, visit.reviewer, old).name, new)
    except HTTPException as refusal:
        return visit.page("password.html", refusal.status_code, shortest=SHORTEST, problem=refusal.detail)
    except NodeError as error:
        return visit.page("password.html", 400, shortest=SHORTEST, problem=sentence(error))
    _begin(visit, account)
    visit.note("set a reviewer's password", account.name)
    return visit.go_to("/", "Your password is changed, and you are logged out everywhere else.")


def _admit(visit: Visit, name: str, password: str) -> Account:
    address = visit.caller.address
    try:
        if account := visit.desk.doorkeeper.admit(name, password, address, visit.now):
            return account
    except TooSoon as soon:
        raise HTTPException(429, f"Too many tries. Wait {span(soon.seconds)}.") from None
    # A name that is nobody's is kept nowhere: it is often a password in the wrong field.
    if known := visit.desk.accounts.get(name):
        visit.store.trail.add(visit.now, known.name, "gave a wrong password", address)
    if _throttle.allows(address):
        log("login refused", logging.WARNING, address=address)
    raise HTTPException(403, "The name or the password is wrong.")


def _begin(visit: Visit, account: Account) -> None:
    sessions = visit.desk.sessions
    sessions.end(visit.token)
    visit.token = sessions.begin(account, visit.now)
    visit.session = sessions.find(visit.token, visit.now)


def _form(visit: Visit, to: str, status: int = 200, problem: str = "") -> Response:
    return visit.page("login.html", status, to=_own(to), problem=problem, nobody=not visit.desk.accounts.all())


def _own(path: str) -> str:
    return path if OWN_PAGE.fullmatch(path) else "/"
