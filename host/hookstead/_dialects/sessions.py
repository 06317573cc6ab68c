"""Clients' sessions as threads: each hook call is ruled on by the plugins, and recorded."""

import asyncio
import contextlib
import json
import re
import weakref
from collections.abc import AsyncIterator, Mapping
from pathlib import Path

from hookstead_launcher import CLIENT_TIMEOUT
from hookstead_launcher.fallback import answer_without_decision

from .._runtime.core import HostRuntime
from .._runtime.live import LiveThread
from .._runtime.threads import THREAD_ID
from .._values import entries
from .._values.data import parse_json, well_formed
from .._values.errors import HooksteadError, InvalidError, describe
from .._values.ids import CHILD_MARK, digest
from . import DIALECTS
from .env_file import pass_variables
from .exchange import HookRequest, HookResponse, Payload
from .hearing import Central, Hearing
from .rulings import Memo

Environ = Mapping[str, str]

_DEADLINE = CLIENT_TIMEOUT - 30


class ClientSessions:
    def __init__(
        self, runtime: HostRuntime, central: Central | None = None, env_folder: Path | None = None
    ) -> None:
        self._runtime, self._central = runtime, central
        self._env_folder = env_folder or runtime.home / "run" / "env"
        self._memos: weakref.WeakKeyDictionary[LiveThread, Memo] = weakref.WeakKeyDictionary()
        runtime.agents.views.update({name: dialect.view for name, dialect in DIALECTS.items()})

    async def answer(self, client: str, raw: bytes, environ: Environ) -> str:
        """Return the client's reply to a payload. This never raises, and is never late."""
        try:
            async with asyncio.timeout(_DEADLINE):
                payload = parse_json(raw)
                if not isinstance(payload, dict):
                    raise InvalidError("The payload is not a JSON object.")
                if client == "opencode" and isinstance(payload.get("batch"), list):
                    await self._observe_all(client, payload["batch"], environ)
                    return "{}"
                return await self._answer(client, payload, environ)
        except TimeoutError:
            cause = f"the plugins took over {_DEADLINE} s. Lower their `timeout` in config."
        except RecursionError:
            cause = "the payload is nested too deeply. Flatten it."
        except Exception as error:
            cause = describe(error)
            if not isinstance(error, HooksteadError):
                self._runtime.log.exception("a client's hook call crashed", client=client)
        self._runtime.log.warning(f"No decision for {client}: {cause}")
        return answer_without_decision(client, raw, well_formed(cause))

    async def _observe_all(self, client: str, payloads: list[Payload], environ: Environ) -> None:
        for payload in payloads:
            # One event past a limit must not lose the rest.
            with contextlib.suppress(InvalidError):
                await self._answer(client, payload, environ)

    async def _answer(self, client: str, payload: Payload, environ: Environ) -> str:
        dialect = DIALECTS[client]
        occasion = dialect.read(payload)
        ruling = await self.rule(client, occasion, environ)
        if client == "claude-code":
            pass_variables(self._env_folder, occasion, ruling, environ)
        reply = dialect.reply(occasion, ruling, payload)
        text = reply if isinstance(reply, str) else json.dumps(reply, ensure_ascii=False)
        return well_formed(text)  # Codex drops a reply with a lone surrogate, and runs the call.

    async def rule(
        self, client: str, occasion: HookRequest, environ: Environ, *, remote: str | None = None
    ) -> HookResponse:
        """Put an occasion before the plugins.

        `remote` names another machine's daemon, whose folders are not ours.
        """
        async with self._hold(client, occasion, remote) as live:
            self._runtime.threads.bind_session(live, occasion.cwd, environ)
            memo = self._memos.get(live) or self._memos.setdefault(live, Memo())
            ruling = await Hearing(live, occasion, memo, self._central).hold()
        # Context is added after a redactor has seen the result, and no create hook can reach it.
        ruling.context = tuple(map(live.plugins.mask, ruling.context))
        for warning in ruling.warnings:
            self._runtime.log.warning(warning, session=live.id)
        return ruling

    @contextlib.asynccontextmanager
    async def _hold(
        self, client: str, occasion: HookRequest, remote: str | None
    ) -> AsyncIterator[LiveThread]:
        """Hold the session's thread, which is created if need be."""
        id = _thread_id(occasion.session, remote)
        created = entries.Created(occasion.agent[:100], occasion.cwd, client)
        while True:
            async with self._runtime.threads.live(id).held_lazily() as live:
                state = live.state
                if state.head and state.created.runtime != client:
                    id = f"{client}:{digest(id)}"  # Another runtime has a thread of that id.
                    continue
                await self._choose_plugins(live, None if remote else occasion.cwd)
                if not state.head and occasion.is_passing:
                    state.created = created
                elif not state.head and live.owned:
                    live.append(created)
                if state.head or occasion.is_passing:
                    yield live
                    return
            await asyncio.sleep(0.01)  # Another node is creating it.

    async def _choose_plugins(self, live: LiveThread, cwd: str | None) -> None:
        plugins, began = await self._runtime.scopes.plugins(cwd), live.state.created.cwd
        if cwd not in (None, began) and live.state.turn and not plugins.project:
            # An agent does not leave its project's rules behind by changing folder.
            plugins = await self._runtime.scopes.plugins(began)
        live.plugins = plugins


def _thread_id(session: tuple[str, ...], remote: str | None) -> str:
    names = [name if re.fullmatch(THREAD_ID, name) else digest(name) for name in session[:6]]
    if remote:  # One member of a team cannot write into another's session.
        names[0] = f"{re.sub(r'[^A-Za-z0-9_.-]', '-', remote)}:{names[0]}"
    return CHILD_MARK.join(names)
