"""The routes that say who is signed in, and sign a browser out."""

import time

from attrs import frozen

from ..._values.api import Done
from ..._values.errors import NotFoundError
from ..tokens import SCOPES, Principal, Tokens
from .routing import route


@frozen(kw_only=True)
class Caller:
    name: str
    scopes: tuple[str, ...]
    may: tuple[str, ...]
    """Its scopes, with those that they imply."""
    sign_in: str | None
    """Set if the token is a browser's own."""
    expires: float | None
    now: float
    """The daemon's clock, by which deadlines go."""


@frozen
class SignInInfo:
    id: str
    name: str
    browser: str
    created: float
    expires: float


@route("GET", "/me", "read", internal=True)
async def get_caller(who: Principal) -> Caller:
    """Say whose token this is, and what it allows."""
    return Caller(
        name=who.name,
        scopes=who.scopes,
        may=tuple(filter(who.may, SCOPES)),
        sign_in=who.sign_in.id if who.sign_in else None,
        expires=who.sign_in.expires if who.sign_in else None,
        now=time.time(),
    )


@route("POST", "/sign-out", "read", internal=True)
async def sign_out(tokens: Tokens, who: Principal) -> Done:
    """Revoke the caller's token, if it is a browser's own."""
    return Done(who.sign_in is not None and await tokens.sign_out(who.sign_in.id))


@route("GET", "/sign-ins", "admin")
async def list_sign_ins(tokens: Tokens) -> list[SignInInfo]:
    """List the browsers that are signed in, the newest first.

    All the browsers that a link of version 0.1 signed in count as one, from the first request of
    any of them.
    """
    found = await tokens.sign_ins.all()
    return [SignInInfo(s.id, s.name, s.browser, s.created, s.expires) for s in found]


@route("DELETE", "/sign-ins/{id}", "admin")
async def revoke_sign_in(tokens: Tokens, id: str) -> Done:
    """Sign a browser out."""
    if not await tokens.sign_out(id):
        raise NotFoundError(f"No browser is signed in as {id!r:.60}.")
    return Done()
