"""Who is logged in. Sessions live in memory, so no backup holds one and a restart ends them all."""

import hmac
import secrets
import threading
from dataclasses import dataclass

from node.web.accounts import Account, Accounts

LONGEST_SECONDS = 12 * 3600


@dataclass
class Session:
    account: Account
    began: float
    used: float
    news: str = ""
    """What the next page says of the last action."""


class Sessions:
    """A browser is known by the random token in its cookie, which it gets before login and anew at login."""

    def __init__(self, accounts: Accounts, idle_seconds: float) -> None:
        self._accounts, self._idle_seconds = accounts, idle_seconds
        self._secret, self._lock = secrets.token_bytes(32), threading.Lock()
        self._open: dict[str, Session] = {}

    def begin(self, account: Account, now: float) -> str:
        token = new_token()
        with self._lock:
            self._open = {key: each for key, each in self._open.items() if self._in_time(each, now)}
            self._open[token] = Session(account, now, now)
        return token

    def find(self, token: str, now: float) -> Session | None:
        """The account is read each time, so a session ends with its password, whichever process ended that."""
        session = self._open.get(token)
        if session and self._in_time(session, now) and self._accounts.get(session.account.name) == session.account:
            return session
        return None

    def end(self, token: str) -> None:
        with self._lock:
            self._open.pop(token, None)

    def csrf_token(self, token: str) -> str:
        """What a form must carry: another site can make the browser send its cookie, but cannot work this out."""
        return hmac.new(self._secret, token.encode(), "sha256").hexdigest()

    def _in_time(self, session: Session, now: float) -> bool:
        return now - session.used < self._idle_seconds and now - session.began < LONGEST_SECONDS


def new_token() -> str:
    return secrets.token_urlsafe(32)
