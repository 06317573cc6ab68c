"""The checks that every request passes: its Host, its Origin, its token, its rate and its size."""

import base64
import contextlib
import functools
import ipaddress
import time
from urllib.parse import urlsplit

from starlette.requests import HTTPConnection, Request

from ..._plugins.cache import PluginCache
from ..._plugins.config import DaemonOptions
from ..tokens import Principal, Tokens

SUBPROTOCOL = "hookstead"
_BEARER_PROTOCOL = "bearer."


class RefusalError(Exception):
    """A request is turned away, with this HTTP status."""

    def __init__(self, status: int, message: str, headers: dict[str, str] | None = None) -> None:
        super().__init__(message)
        self.status, self.headers = status, headers


def token_of(connection: HTTPConnection) -> str:
    scheme, _, token = connection.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return token.strip()
    # A browser cannot set a WebSocket's headers, and a token in the URL would end up in logs.
    for protocol in connection.scope.get("subprotocols", ()):
        if protocol.startswith(_BEARER_PROTOCOL):
            with contextlib.suppress(ValueError):
                return base64.urlsafe_b64decode(protocol[len(_BEARER_PROTOCOL) :] + "==").decode()
    return ""


@functools.lru_cache(64)
def _is_address(name: str) -> bool:
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return False
    return True


class Auth:
    """Admits requests, by the options as config has them now."""

    def __init__(self, plugins: PluginCache, tokens: Tokens, options: DaemonOptions) -> None:
        self._plugins, self._tokens, self.options = plugins, tokens, options
        self._buckets: dict[str, tuple[float, float]] = {}
        """By token name: how many requests it had left, and when."""

    async def current_options(self) -> DaemonOptions:
        self.options = (await self._plugins.get(None)).options.daemon
        return self.options

    async def check_source(self, connection: HTTPConnection) -> None:
        """Keep web pages out: one can rebind its own name to us, but cannot forge an address."""
        host, origin = connection.headers.get("host", ""), connection.headers.get("origin")
        name = ""
        with contextlib.suppress(ValueError):
            name = urlsplit(f"//{host}").hostname or ""
        is_local = name == "localhost" or _is_address(name)
        is_same_origin = not origin or origin.partition("://")[2] == host
        if is_local and is_same_origin:
            return

        options = await self.current_options()
        if not is_local and name not in map(str.lower, (options.host, *options.allowed_hosts)):
            advice = "Add it to allowed_hosts under [daemon]."
            raise RefusalError(403, f"The Host {host!r:.100} is not allowed. {advice}")
        if not is_same_origin and origin not in options.allowed_origins:
            advice = "Add it to allowed_origins under [daemon]."
            raise RefusalError(403, f"The Origin {origin!r:.100} is not allowed. {advice}")

    async def admit(self, connection: HTTPConnection, scope: str) -> Principal:
        token = token_of(connection)
        who = await self._tokens.identify(token) if token else None
        if who is None:
            problem = "The token is wrong, revoked or expired." if token else "There is no token."
            advice = (
                "Send `Authorization: Bearer TOKEN`; the home folder has the owner's in `token`."
            )
            raise RefusalError(401, f"{problem} {advice}", {"WWW-Authenticate": "Bearer"})
        if not who.may(scope):
            raise RefusalError(403, f"The token {who.name!r} lacks the scope {scope!r}.")
        return who

    async def check_rate(self, who: Principal) -> None:
        """A token may burst up to one second's worth of requests."""
        rate, now = (await self.current_options()).rate_limit, time.monotonic()
        left, then = self._buckets.get(who.name, (rate, now))
        left = min(rate, left + (now - then) * rate)
        self._buckets[who.name] = (left - 1 if left >= 1 else left), now
        if left < 1:
            advice = "Slow down, or raise rate_limit under [daemon]."
            raise RefusalError(
                429, f"Over {rate} requests a second. {advice}", {"Retry-After": "1"}
            )


async def read_body(request: Request, limit: int) -> bytes:
    declared, chunks, size = request.headers.get("content-length", ""), [], 0
    too_large = RefusalError(413, f"The body is over the limit of {limit:,} bytes.")
    if declared.isdecimal() and int(declared[:20]) > limit:
        raise too_large
    async for chunk in request.stream():
        chunks.append(chunk)
        if (size := size + len(chunk)) > limit:
            raise too_large
    return b"".join(chunks)
