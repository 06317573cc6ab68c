"""Asking a team's central daemon for its response, beside the local plugins'."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from attrs import evolve

from .._hooks.hook import Hook
from .._plugins.cache import PluginCache
from .._plugins.config import CentralOptions
from .._plugins.plugin_set import Chains, PluginSet
from .._values.allowances import CENTRAL
from .._values.answers import Patch, TurnDecision
from .._values.convert import structure, wire
from .._values.data import parse_json
from .._values.entries import OWN_RUNTIME
from .._values.errors import HooksteadError, describe
from .._values.ids import CHILD_MARK
from .._values.requests import PROBE_TOOL, HookRequest, HookResponse, Moment, undecided
from .._values.sessions import Session
from ..files import read_text
from .thread_state import ThreadState

if TYPE_CHECKING:
    import httpx

_VARIABLE = "HOOKSTEAD_CENTRAL_TOKEN"
_HOOK_SECONDS = 600


def request_of(session: Session) -> HookRequest:
    """Return the common part of the requests of one of our own agents, or of an app."""
    ids = tuple(session.id.split(CHILD_MARK))
    return HookRequest(moment="call", name="", session=ids, cwd=session.cwd, agent=session.agent)


class CentralDaemon:
    """The daemon that `[central]` in config names. Without its response, a request fails closed.

    Args:
        is_asked: If false, this host goes by its own plugins alone.
        is_dry: The central daemon is to store nothing, and to wait for nobody.
    """

    def __init__(self, plugins: PluginCache, *, is_asked: bool, is_dry: bool) -> None:
        self._plugins, self._is_asked, self._is_dry = plugins, is_asked, is_dry
        self._http: httpx.AsyncClient | None = None

    def counts(self, plugins: PluginSet) -> bool:
        return self._is_asked and plugins.options.central is not None

    def added_to(self, chains: Chains) -> Chains:
        """Return the hooks of an own agent or an app, and after them the central daemon's.

        A client's requests are forwarded as they come, and every call by the pipeline.
        """
        added = dict(chains)
        for point, function, arguments in (
            ("session.start", self._session_start, ("source",)),
            ("turn.before", self._turn_before, ("input",)),
            ("turn.after", self._turn_after, ("text", "attempt")),
        ):
            hook = Hook(
                plugin=CENTRAL,
                function=function,
                arguments=(*arguments, "session"),
                takes_thread=True,
                timeout=_HOOK_SECONDS,
            )
            added[point] = [*chains.get(point, ()), hook]
        return added

    async def _session_start(
        self, source: str, session: Session, thread: ThreadState
    ) -> Patch | None:
        return _patch(await self._ask_at("start", session, thread, text=source))

    async def _turn_before(self, input: str, session: Session, thread: ThreadState) -> Patch | None:
        return _patch(await self._ask_at("prompt", session, thread, text=input))

    async def _turn_after(
        self, text: str, attempt: int, session: Session, thread: ThreadState
    ) -> TurnDecision | None:
        response = await self._ask_at("stop", session, thread, text=text, again=attempt > 0)
        decision = TurnDecision(
            text=response.text,
            retry=response.reason if response.decision == "retry" else None,
            block=response.reason if response.decision == "deny" else None,
        )
        return None if decision == TurnDecision() else decision

    async def _ask_at(
        self, moment: Moment, session: Session, thread: ThreadState, **fields: Any
    ) -> HookResponse:
        request = evolve(request_of(session), moment=moment, **fields)
        response = await self.ask(session.runtime, request, is_client=False)
        for warning in response.warnings:
            thread.notify(warning)
        return response

    async def ask(self, runtime: str, request: HookRequest, *, is_client: bool) -> HookResponse:
        options = (await self._plugins.get(None)).options.central
        if options is None:
            return HookResponse()
        import httpx

        # An approval may be waited for, so only the connection has a short limit.
        self._http = self._http or httpx.AsyncClient(timeout=httpx.Timeout(None, connect=5))
        url = httpx.URL(options.url).copy_with(userinfo=b"")
        params = {"home": str(Path.home())} | ({} if is_client else {"runtime": runtime})
        if self._is_dry or (request.call and request.call.name == PROBE_TOOL):
            params["dry"] = "true"
        try:
            response = await self._http.post(
                f"{str(url).rstrip('/')}/rulings/{runtime if is_client else OWN_RUNTIME}",
                json=wire.unstructure(request),
                params=params,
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


def _patch(response: HookResponse) -> Patch | None:
    block = response.reason if response.decision == "deny" else None
    patch = Patch(instructions=response.context, block=block)
    return None if patch == Patch() else patch
