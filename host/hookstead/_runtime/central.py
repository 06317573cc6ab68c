"""Asking a team's central daemon for its response, beside the local plugins'."""

from typing import Any

from attrs import evolve

from .._hooks.hook import Hook
from .._plugins.cache import PluginCache
from .._plugins.plugin_set import Chains, PluginSet
from .._values.allowances import CENTRAL
from .._values.answers import Patch, TurnDecision
from .._values.errors import HooksteadError
from .._values.ids import CHILD_MARK
from .._values.requests import HookRequest, HookResponse, Moment, undecided
from .._values.sessions import Session
from .central_connection import ANSWER_SECONDS, CentralConnection
from .thread_state import ThreadState


def request_of(session: Session) -> HookRequest:
    """Return the common part of the requests of one of our own agents, or of an app."""
    ids = tuple(session.id.split(CHILD_MARK))
    return HookRequest(moment="call", name="", session=ids, cwd=session.cwd, agent=session.agent)


class CentralDaemon:
    """The daemon that `[central]` in config names. Without its response, a request fails closed.

    Without a `connection`, the host goes by its own plugins alone.
    """

    def __init__(
        self, plugins: PluginCache, connection: CentralConnection | None, *, is_dry: bool
    ) -> None:
        self._plugins, self._connection, self._is_dry = plugins, connection, is_dry

    def counts(self, plugins: PluginSet) -> bool:
        return self._connection is not None and plugins.options.central is not None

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
                timeout=ANSWER_SECONDS,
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

    async def ask(
        self, runtime: str, request: HookRequest, *, is_client: bool, is_dry: bool = False
    ) -> HookResponse:
        options = (await self._plugins.get(None)).options.central
        if options is None or self._connection is None:
            return HookResponse()
        try:
            response = await self._connection.post(
                options, runtime, request, is_client=is_client, is_dry=is_dry or self._is_dry
            )
        except HooksteadError as error:
            return undecided(request.moment, str(error))
        warnings = (f"The central daemon says: {each}" for each in response.warnings)
        return evolve(response, warnings=tuple(warnings))

    async def close(self) -> None:
        if self._connection:
            await self._connection.aclose()


def _patch(response: HookResponse) -> Patch | None:
    block = response.reason if response.decision == "deny" else None
    patch = Patch(instructions=response.context, block=block)
    return None if patch == Patch() else patch
