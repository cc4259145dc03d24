"""Slow down repeated failed logins."""

import math
import threading
from typing import NamedTuple

from node.web.accounts import Account, Accounts, folded, is_password_of

FREE_FOR_A_NAME, FREE_FOR_AN_ADDRESS = 5, 30
FIRST_WAIT, LONGEST_WAIT, REMEMBERED = 15, 900, 3600
MOST_WAITING = 8


class TooSoon(Exception):
    def __init__(self, seconds: float) -> None:
        self.seconds = math.ceil(seconds)


class Failures(NamedTuple):
    times: int = 0
    last: float = 0


class LoginThrottle:
    def __init__(self, accounts: Accounts) -> None:
        self._accounts = accounts
        self._failures: dict[str, Failures] = {}
        # One hash at a time bounds the memory, and a short line leaves threads for /healthz.
        self._turn, self._line = threading.Lock(), threading.Semaphore(MOST_WAITING)

    def admit(self, name: str, password: str, address: str, now: float) -> Account | None:
        """The account, if the password is its own. Raises TooSoon without having looked at the password."""
        if not self._line.acquire(blocking=False):
            raise TooSoon(5)
        try:
            with self._turn:
                return self._try(name, password, address, now)
        finally:
            self._line.release()

    def _try(self, name: str, password: str, address: str, now: float) -> Account | None:
        account = self._accounts.get(name)
        # Counted by password, so that a new one lets a reviewer who was shut out back in.
        who = f"name {account.hashed if account else folded(name)[:100]}"
        free = {who: FREE_FOR_A_NAME, f"address {address}": FREE_FOR_AN_ADDRESS}
        if (wait := max(self._opens_at(key, allowed) for key, allowed in free.items()) - now) > 0:
            raise TooSoon(wait)
        if is_password_of(account, password):
            self._failures.pop(who, None)
            return account
        self._failures = {key: each for key, each in self._failures.items() if now - each.last < REMEMBERED}
        for key in free:
            self._failures[key] = Failures(self._failures.get(key, Failures()).times + 1, now)
        return None

    def _opens_at(self, key: str, free: int) -> float:
        times, last = self._failures.get(key, Failures())
        return last + min(FIRST_WAIT << (times - free), LONGEST_WAIT) if times >= free else 0
