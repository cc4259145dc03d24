"""Who may log in to the review pages."""

import os
import re
import secrets
import time
import unicodedata
from dataclasses import asdict, dataclass

from cryptography.exceptions import InvalidKey
from cryptography.hazmat.primitives.kdf.argon2 import Argon2id

from node.support.errors import NodeError
from storage.store import Store
from storage.tombstones import Tombstones

REVIEWER = "reviewer:"
SHORTEST, LONGEST = 12, 256


@dataclass(frozen=True)
class Account:
    name: str
    hashed: str
    password_set: float


class Accounts:
    """A password that was replaced, or whose account was removed, leaves a tombstone: no restore brings it back."""

    def __init__(self, store: Store) -> None:
        self._store, self._tombstones = store, Tombstones(store)
        ended = self._tombstones.times()
        for account in self.all():
            if self._tombstones.mark(account.hashed) in ended:
                self._drop(account)

    def all(self) -> list[Account]:
        return [Account(**each) for _, each in sorted(self._store.node_state.under(REVIEWER).items())]

    def get(self, name: str) -> Account | None:
        found = self._store.node_state.get(REVIEWER + folded(name))
        return Account(**found) if found else None

    def existing(self, name: str) -> Account:
        if not (account := self.get(name)):
            raise NodeError(f"there is no reviewer {name!r}.\nRun `priorcheck reviewers list` to see them.")
        return account

    def unused(self, name: str) -> str:
        """The name as it will be kept."""
        if not re.fullmatch(r"\w[\w.@-]{0,63}", folded(name)):
            raise NodeError(f"{name!r} cannot be a reviewer's name.\nUse up to 64 letters, digits and . _ @ -")
        if self.get(name):
            raise NodeError(
                f"there is a reviewer {name!r} already.\nRun `priorcheck reviewers password` to give them a new one."
            )
        return folded(name)

    def add(self, name: str, password: str) -> Account:
        hashed = _hash(_acceptable(password, name))
        with self._store.transaction():
            return self._save(self.unused(name), hashed)

    def set_password(self, name: str, password: str) -> Account:
        hashed = _hash(_acceptable(password, name))
        with self._store.transaction():
            return self._save(self.remove(name).name, hashed)

    def remove(self, name: str) -> Account:
        with self._store.transaction():
            account = self.existing(name)
            self._tombstones.add(account.hashed, time.time())
            self._store.node_state.set(REVIEWER + account.name, None)
        return account

    def _drop(self, account: Account) -> None:
        with self._store.transaction():
            if self.get(account.name) == account:
                self._store.node_state.set(REVIEWER + account.name, None)

    def _save(self, name: str, hashed: str) -> Account:
        account = Account(name, hashed, time.time())
        self._store.node_state.set(REVIEWER + name, asdict(account))
        return account


def folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).strip().lower()


def random_password() -> str:
    """79 bits, without the characters that are mistaken for one another."""
    return "-".join("".join(secrets.choice("abcdefghjkmnpqrstuvwxyz23456789") for _ in range(4)) for _ in range(4))


def is_password_of(account: Account | None, password: str) -> bool:
    """Takes as long without an account, so that the time does not tell which names exist."""
    if account is None:
        _hash(password)
        return False
    try:
        Argon2id.verify_phc_encoded(_encoded(password), account.hashed)
    except InvalidKey:
        return False
    return True


def _acceptable(password: str, name: str) -> str:
    if not SHORTEST <= len(password) <= LONGEST:
        raise NodeError(f"a password has {SHORTEST} to {LONGEST} characters, and this one has {len(password)}.")
    if not password.isprintable():
        raise NodeError("the password holds a character that cannot be typed into a page, such as a tab.")
    if len(set(folded(password).replace(folded(name), ""))) < 5:
        raise NodeError("the password is too easy to guess.\nTry a few unrelated words.")
    return password


def _hash(password: str) -> str:
    # The second choice of RFC 9106, section 4.
    argon = Argon2id(salt=os.urandom(16), length=32, iterations=3, lanes=4, memory_cost=64 * 1024)
    return argon.derive_phc_encoded(_encoded(password))


def _encoded(password: str) -> bytes:
    """Keyboards differ in how they compose an accent."""
    return unicodedata.normalize("NFKC", password).encode()
