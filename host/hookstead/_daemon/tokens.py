"""Who may do what: the owner's token, and named tokens that can be revoked."""

import hashlib
import hmac
import re
import secrets
import time
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from attrs import frozen

from .._stores.store import Store
from .._values.errors import InvalidError, NotFoundError, suggest
from ..files import read_text, write_atomically

SCOPES = ("hook", "executor", "read", "approve", "admin")
_KIND = "token"
_TICKET_SECONDS = 120


@frozen
class Principal:
    """The holder of a token."""

    name: str
    scopes: tuple[str, ...]

    def may(self, scope: str) -> bool:
        # Whoever approves must see what they approve.
        implied = scope == "read" and "approve" in self.scopes
        return implied or scope in self.scopes or "admin" in self.scopes


def owner_token(home: Path) -> str:
    token = read_text(home / "token").strip()
    if not token:
        write_atomically(home / "token", (token := secrets.token_urlsafe(32)) + "\n")
    return token


def derived(owner: str, purpose: str) -> str:
    return hmac.new(owner.encode(), purpose.encode(), "sha256").hexdigest()


def ticket(owner: str, expires: int | None = None) -> str:
    """Return a token that is good for one sign-in, and so is safe on a browser's command line."""
    expires = expires or int(time.time()) + _TICKET_SECONDS
    return f"ticket-{expires}-{derived(owner, f'ticket-{expires}')}"


def _hashed(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


async def create_token(store: Store, name: str, scopes: Iterable[str]) -> str:
    """Only its hash is stored, so it can be shown once."""
    if not re.fullmatch(r"[\w.@-]{1,64}", name) or name in ("owner", "dashboard", "hookstead"):
        raise InvalidError(f"{name!r} cannot name a token. Use a person's or a machine's name.")
    if name in await store.get_records(_KIND):
        raise InvalidError(
            f"There is a token named {name!r}. Revoke it first, or use another name."
        )
    token = f"hookstead_{secrets.token_urlsafe(32)}"
    record = {"hash": _hashed(token), "scopes": sorted({*scopes}), "created": time.time()}
    await store.put_record(_KIND, name, record)
    return token


async def is_current(store: Store, name: str, token: str) -> bool:
    return bool((await list_tokens(store)).get(name, {}).get("hash") == _hashed(token))


async def revoke_token(store: Store, name: str) -> None:
    if not await store.delete_record(_KIND, name):
        raise NotFoundError(
            f"There is no token {name!r}. {suggest(name, await list_tokens(store))}"
        )


async def list_tokens(store: Store) -> Mapping[str, Any]:
    return await store.get_records(_KIND)


class Tokens:
    """Identifies callers by their tokens."""

    def __init__(self, owner: str, store: Store) -> None:
        self._owner, self._store = owner, store
        self.dashboard = derived(owner, "dashboard")
        self.page_cookie = derived(owner, "page")
        """Cookies reach every port of a host, so this one opens the static files and no more."""
        self._fixed = {
            _hashed(owner): Principal("owner", ("admin",)),
            _hashed(self.dashboard): Principal("dashboard", ("admin",)),
        }
        self._named: dict[str, Principal] | None = None
        self._changes = 0
        self._used_tickets: set[str] = set()

    def forget(self) -> None:
        """Another process has written, perhaps to revoke a token."""
        self._named = None
        self._changes += 1

    async def identify(self, token: str) -> Principal | None:
        if principal := self._fixed.get(hashed := _hashed(token)):
            return principal
        named = self._named
        if named is None:
            changes, records = self._changes, await list_tokens(self._store)
            named = {r["hash"]: Principal(name, tuple(r["scopes"])) for name, r in records.items()}
            self._named = named if changes == self._changes else None
        return named.get(hashed)

    def redeem(self, token: str) -> bool:
        found = re.fullmatch(r"ticket-([0-9]{1,12})-[0-9a-f]{64}", token)
        if not found or int(found[1]) < time.time() or token in self._used_tickets:
            return False
        if valid := hmac.compare_digest(token, ticket(self._owner, int(found[1]))):
            self._used_tickets.add(token)
        return valid
