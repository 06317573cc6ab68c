"""Asking a team's central daemon for its response, beside the local plugins'."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from .._plugins.cache import PluginCache
from .._plugins.config import CentralOptions
from .._values.convert import structure, wire
from .._values.data import parse_json
from .._values.errors import HooksteadError, describe
from .._values.requests import HookRequest, HookResponse, undecided
from ..files import read_text

if TYPE_CHECKING:
    import httpx

_VARIABLE = "HOOKSTEAD_CENTRAL_TOKEN"


class CentralDaemon:
    """The daemon that `[central]` in config names. Without its response, a request fails closed."""

    def __init__(self, plugins: PluginCache) -> None:
        self._plugins = plugins
        self._http: httpx.AsyncClient | None = None

    async def ask(self, client: str, request: HookRequest) -> HookResponse:
        options = (await self._plugins.get(None)).options.central
        if options is None:
            return HookResponse()
        import httpx

        # An approval may be waited for, so only the connection has a short limit.
        self._http = self._http or httpx.AsyncClient(timeout=httpx.Timeout(None, connect=5))
        url = httpx.URL(options.url).copy_with(userinfo=b"")
        try:
            response = await self._http.post(
                f"{str(url).rstrip('/')}/rulings/{client}",
                json=wire.unstructure(request),
                params={"home": str(Path.home())},
                headers={"Authorization": f"Bearer {self._token(options)}"},
            )
            answer = parse_json(response.content)
            if response.is_success:
                return structure(answer, HookResponse, wire)
            cause = f"{response.status_code}: {answer.get('error')}"
        except (httpx.HTTPError, HooksteadError, AttributeError, UnicodeError) as error:
            cause = (
                type(error).__name__
                if isinstance(error, httpx.LocalProtocolError)
                else describe(error)
            )

        advice = "Check it, and [central] in config."
        problem = f"The central daemon at {url} gave no ruling ({cause}). {advice}"
        return undecided(request.moment, problem)

    def _token(self, options: CentralOptions) -> str:
        path = self._plugins.home / Path(options.token_file or "central-token").expanduser()
        token = os.environ.get(_VARIABLE) or read_text(path).strip()
        if not token:
            raise HooksteadError(f"there is no token in {path} or {_VARIABLE}")
        return token

    async def close(self) -> None:
        if self._http:
            await self._http.aclose()
