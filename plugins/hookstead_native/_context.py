"""The context of one hook call, and the decorator that builds it."""

import inspect
import os
from collections.abc import Awaitable, Callable
from functools import cached_property
from pathlib import Path
from typing import Any

from attrs import frozen

from _hookstead_files import file_stem
from _hookstead_notices import warn_once
from hookstead import Session, ThreadState

from . import _sources
from ._evaluators import is_evaluator
from ._memory import Memory, memory_of
from ._replies import HookReply
from ._settings import Settings

_Hook = Callable[..., Awaitable[Any]]

_MAX_EVENT_CHARS = 10_000
"""Characters of a hook's output that go into an event."""


@frozen
class NativeContext:
    """The session that native hooks run for, with its files and its warnings."""

    session: Session
    thread: ThreadState
    settings: Settings
    home: Path
    log: Any

    @property
    def memory(self) -> Memory:
        return memory_of(self.home)

    @property
    def user_home(self) -> Path:
        return _sources.user_home(self.session.environ)

    @cached_property
    def project(self) -> Path | None:
        """The project whose hooks may run: trusted, and unchanged since then."""
        if self.session.project is None:
            return None
        # The host reloads its plugins when trust is renewed. Until then a turn can continue after
        # the model has changed the hook files, and the user has not trusted those changes.
        root = Path(self.session.project)
        now = _sources.fingerprint(_sources.project_files(root))
        if self.memory.trusted.setdefault(self.settings, now) == now:
            return root
        self._warn_untrusted(root)
        return None

    @cached_property
    def worktree(self) -> Path | None:
        return next((path for path in self._ancestors() if os.path.lexists(path / ".git")), None)

    @property
    def root(self) -> Path:
        """The folder that hooks get as the project's root."""
        return Path(self.session.project or self.worktree or self.session.cwd)

    def runs_hooks_of(self, client: str) -> bool:
        """Whether to run a client's hooks. In its own sessions, the client runs them itself."""
        return client in self.settings.clients and client != self.session.runtime

    def file(self, suffix: str) -> Path:
        """Return the path of one of this session's files."""
        return self.home / "native" / f"{file_stem(self.session)}{suffix}"

    def first_time(self, what: str) -> bool:
        key = (self.session.id, what)
        is_new = key not in self.memory.done
        self.memory.done[key] = None
        return is_new

    def warn_once(self, text: str) -> None:
        warn_once(self.log, self.session, text)

    def check_trust(self) -> None:
        if self.session.project or self.session.parent or not self.first_time("trust"):
            return
        for folder in self._ancestors():
            if folder != self.user_home and any(
                map(self.runs_hooks_of, _sources.clients_with_hooks(folder))
            ):
                self._warn_untrusted(folder)
                return

    def report(self, *replies: HookReply) -> None:
        """Pass on the parts of each reply that are for the user."""
        for reply in replies:
            if reply.failure:
                self.warn_once(f"The hook {reply.hook} failed: {reply.failure}")
            for text in filter(None, (reply.message, reply.stop)):
                self.log.warning(text)
                self._emit("native.message", reply.hook, text)
            if reply.output:
                self._emit("native.output", reply.hook, reply.output)

    def _emit(self, name: str, hook: str, text: str) -> None:
        self.thread.emit(name, {"hook": hook, "text": text[:_MAX_EVENT_CHARS]})

    def _ancestors(self) -> list[Path]:
        return [Path(self.session.cwd), *Path(self.session.cwd).parents]

    def _warn_untrusted(self, root: Path) -> None:
        self.warn_once(
            f"The project {root} has hooks, but is not trusted as it stands, so they do not run. "
            "Read them, then run `hookstead trust`."
        )


def with_context(*, in_evaluators: bool) -> Callable[[_Hook], _Hook]:
    """Give a hook a `NativeContext` as its first argument, in place of its five fields.

    `in_evaluators` says whether it also runs in the sessions of prompt and agent handlers.
    """

    def decorate(function: _Hook) -> _Hook:
        async def hook(**arguments: Any) -> Any:
            ctx = NativeContext(*map(arguments.pop, shared))
            if is_evaluator(ctx.session) and not in_evaluators:
                return None
            return await function(ctx, **arguments)

        # The host chooses a hook's arguments by its signature.
        shared = inspect.signature(NativeContext).parameters
        _, *own = inspect.signature(function).parameters
        hook.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
            [inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY) for name in (*shared, *own)]
        )
        return hook

    return decorate
