"""The HTTP connection to a team's central daemon."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from .._plugins.config import CentralOptions
from .._values.convert import structure, wire
from .._values.data import parse_json
from .._values.entries import OWN_RUNTIME
from .._values.errors import HooksteadError, describe
from .._values.requests import PROBE_TOOL, HookRequest, HookResponse
from ..files import read_text
from ..proxies import proxy_for

if TYPE_CHECKING:
    import httpx

ANSWER_SECONDS = 600
"""Long, since a client's call may wait there for an approval, and a stop for a check."""
_DRY_SECONDS = 40
_VARIABLE = "HOOKSTEAD_CENTRAL_TOKEN"


class CentralConnection:
    """Opens at its first use."""

    def __init__(self, home: Path) -> None:
        self._home = home
        self._clients: dict[str | None, httpx.AsyncClient] = {}
        """By proxy, since a change to the config can name a daemon that needs another."""

    async def post(
        self,
        options: CentralOptions,
        runtime: str,
        request: HookRequest,
        *,
        is_client: bool,
        is_dry: bool,
    ) -> HookResponse:
        """Return the response, or raise an error that says why there is none.

        With `is_dry`, the central daemon is to store nothing, and to wait for nobody.
        """
        import httpx

        params = {"home": str(Path.home())} | ({} if is_client else {"runtime": runtime})
        is_dry = is_dry or (request.call is not None and request.call.name == PROBE_TOOL)
        if is_dry:
            params["dry"] = "true"
        url, advice = "its `url`", "Check it, and [central] in config."
        try:
            url = str(httpx.URL(options.url).copy_with(userinfo=b""))
            if (proxy := proxy_for(url)) not in self._clients:
                transport = httpx.AsyncHTTPTransport(proxy=proxy)
                self._clients[proxy] = httpx.AsyncClient(transport=transport)
            response = await self._clients[proxy].post(
                f"{url.rstrip('/')}/rulings/{runtime if is_client else OWN_RUNTIME}",
                json=wire.unstructure(request),
                params=params,
                headers={"Authorization": f"Bearer {self._token(options)}"},
                timeout=httpx.Timeout(_DRY_SECONDS if is_dry else ANSWER_SECONDS, connect=5),
            )
            answer = parse_json(response.content)
            if response.is_success:
                return structure(answer, HookResponse, wire)
            cause = f"{response.status_code}: {answer.get('error')}"
            if response.status_code == 401:
                cause = "401: it does not know the token, which may have been revoked"
                advice = "Ask its administrator for one."
            elif response.status_code == 400 and not is_client:
                advice = "If it is version 0.1, it rules only on clients' hooks: upgrade it."
        except (httpx.LocalProtocolError, httpx.InvalidURL) as error:
            cause = type(error).__name__  # Its text may quote the token or a password.
        except (httpx.HTTPError, HooksteadError, AttributeError, UnicodeError) as error:
            cause = describe(error)

        raise HooksteadError(f"The central daemon at {url} did not answer ({cause}). {advice}")

    def _token(self, options: CentralOptions) -> str:
        path = self._home / os.path.expanduser(options.token_file or "central-token")
        token = os.environ.get(_VARIABLE) or read_text(path).strip()
        if not token:
            raise HooksteadError(f"there is no token in {path} or {_VARIABLE}")
        return token

    async def aclose(self) -> None:
        for client in list(self._clients.values()):
            await client.aclose()
