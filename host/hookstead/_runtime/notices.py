"""Lines for the person: told once for each cause in a session, and listed while they stand."""

import asyncio
import time

from .. import events
from .._plugins.cache import PluginCache
from .._stores.store import Store
from .._values.bounded import BoundedDict
from .._values.entries import Emitted
from .._values.ids import digest
from .._values.outcomes import Failure, Outcome
from .live import LiveThread
from .pauses import Pauses

_MAX_LENGTH = 2000
_MAX_REPORTED = 20
_REPORTED_SECONDS = 900


class Notices:
    """A notice is an event in its session's journal. A client's next reply shows it too."""

    def __init__(self, plugins: PluginCache, store: Store, pauses: Pauses) -> None:
        self._pauses = pauses
        self._plugins, self._store, self._log = plugins, store, plugins.log
        self._of_host: dict[str, str] = {}
        self._logged: BoundedDict[str, None] = BoundedDict(100)

    def tell(
        self,
        live: LiveThread,
        text: str,
        *,
        plugin: str = "",
        is_remedy: bool = False,
        is_problem: bool = False,
    ) -> None:
        """Tell a session's person, and log it. In `run`, `chat` and an app, that shows it."""
        # A problem is the same in every session, so the log needs it once.
        if self._add(live, text, plugin=plugin) and not (is_problem and text in self._logged):
            self._logged[text] = None
            about = {
                key: value for key, value in (("plugin", plugin), ("remedy", is_remedy)) if value
            }
            self._log.warning(text, session=live.id, **about)

    def tell_problem(self, live: LiveThread, text: str, depth: int) -> None:
        """Tell a session of a problem that is logged elsewhere, and list it for a while."""
        self._add(live, text, depth=depth)
        self.report(live, "", text)

    def tell_standing(self, live: LiveThread) -> None:
        """Tell a session what is wrong with its plugins or the host. That is logged already."""
        standing = live.plugins.notices
        if self._of_host or self._store.failure or self._pauses.current():
            standing = [*standing, *self._host_problems()]
        if standing != (before := live.standing.get(live.plugins.roots, [])):
            for text in {*before} - {*standing}:  # If it comes back, that is a new cause.
                (live.top or live).told[digest("", text)] = False
            live.standing[live.plugins.roots] = standing
            for text in standing:
                self._add(live, text)

    def tell_failures(self, live: LiveThread, outcome: Outcome, source: str) -> None:
        """Tell of the failed hooks that give no denial or block for the person to read."""
        for answer in outcome.answers:
            if type(answer.value) is not Failure or answer.plugin in live.plugins.failed:
                continue
            if not answer.enforced or outcome.point == "tool.execute.after":
                effect = "The result was withheld." if answer.enforced else "It was skipped."
                text = f"{answer.value.reason.rstrip('.')}. {effect}"
                self._add(live, text, plugin=answer.plugin, cause=outcome.point)
                self.report(live, source, text)

    def report(self, live: LiveThread, source: str, text: str) -> None:
        """List a problem for a while: until it is withdrawn, or the plugins reload."""
        reported = live.plugins.reported.setdefault(source, {})
        if text in reported or len(reported) < _MAX_REPORTED:
            reported[text] = time.monotonic()

    def withdraw(self, live: LiveThread, source: str) -> None:
        """Call it before a point's hooks or a tool run. They report again what is still wrong."""
        if live.plugins.reported:
            live.plugins.reported.pop(source, None)

    def set_problem(self, cause: str, text: str | None) -> None:
        """Set or clear a problem of the whole host."""
        if text is None:
            self._of_host.pop(cause, None)
        elif text != self._of_host.get(cause):
            self._of_host[cause] = text
            self._log.error(text)

    def set_temporary_problem(self, cause: str, text: str) -> None:
        """Set a problem of the whole host for a while, since nothing will say that it is over."""
        self.set_problem(cause, text)
        asyncio.get_running_loop().call_later(_REPORTED_SECONDS, self.set_problem, cause, None)

    async def problems(self, cwd: str | None) -> list[str]:
        """Return all that weakens the policy now: in the host, in `cwd`, and in other projects."""
        found = [*self._host_problems(), *(await self._plugins.get(cwd)).untrusted]
        since = time.monotonic() - _REPORTED_SECONDS
        for plugins in await self._plugins.with_problems():
            found += plugins.problems
            for reported in plugins.reported.values():
                found += [text for text, at in reported.items() if at > since]
        return list(dict.fromkeys(map(self._plugins.mask, found)))

    def _host_problems(self) -> list[str]:
        failure = self._store.failure
        unrecorded = [f"Calls are not being recorded in the journal. {failure}"] if failure else []
        return [*self._of_host.values(), *unrecorded, *self._pauses.notices()]

    def _add(
        self, live: LiveThread, text: str, *, plugin: str = "", cause: str = "", depth: int = 0
    ) -> bool:
        key, top = digest(plugin, cause or text), live.top or live
        if top.told.get(key, key in top.state.notices or key in live.state.notices):
            return False
        top.told[key] = True
        text = live.plugins.mask(text)[:_MAX_LENGTH]
        top.unshown.append(text)
        live.submit(Emitted(str(events.NOTICE), {"id": key, "text": text, "plugin": plugin}), depth)
        return True
