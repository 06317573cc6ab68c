"""The context of one hook call, and the decorator that builds it."""

import inspect
import os
from collections.abc import Awaitable, Callable, Sequence
from contextlib import closing
from functools import cached_property
from itertools import takewhile
from pathlib import Path
from typing import Any

from attrs import field, frozen

from hookstead import Logger, Session, ThreadState, ToolCall
from hookstead.adapters import ClientAdapter, bundled_clients
from hookstead.files import safe_name

from . import _sources
from ._evaluators import is_evaluator
from ._memory import Memory
from ._replies import HookReply
from ._settings import CLIENTS, Settings
from ._translation import Clients, TranslatedCall, translate

_Hook = Callable[..., Awaitable[Any]]

_MAX_NAMED = 8
_MAX_EVENT_CHARS = 10_000
"""Characters of a hook's output that go into an event."""


@frozen
class NativeContext:
    """The session that native hooks run for, with its files and its notices."""

    session: Session
    thread: ThreadState
    settings: Settings
    home: Path
    log: Logger
    clients: Clients
    memory: Memory = field(alias="resource")

    @property
    def user_home(self) -> Path:
        return Path(self.session.environ.get("HOME") or Path.home())

    @cached_property
    def project(self) -> Path | None:
        """The project whose hooks may run: trusted, and unchanged since then."""
        if self.session.project is None:
            return None
        # The host reloads its plugins when trust is renewed. Until then a turn can continue after
        # the model has changed the hook files, and the user has not trusted those changes.
        root = Path(self.session.project)
        now = _sources.versions(self._adapters, root)
        trusted = self.memory.trusted.setdefault(self.settings, now)
        if trusted == now:
            return root
        changed = [path for path in trusted | now if trusted.get(path) != now.get(path)]
        self._tell_untrusted(root, changed)
        return None

    @cached_property
    def worktree(self) -> Path | None:
        return next((path for path in self._ancestors() if os.path.lexists(path / ".git")), None)

    @property
    def root(self) -> Path:
        """The folder that hooks get as the project's root."""
        return Path(self.session.project or self.worktree or self.session.cwd)

    @property
    def workdir(self) -> Path:
        """Where hooks run. As in Claude Code, they still do if the session's folder is gone."""
        return next(filter(Path.is_dir, (Path(self.session.cwd), self.root)), self.user_home)

    def runs_hooks_of(self, client: str) -> bool:
        """Whether to run a client's hooks. In its own sessions, the client runs them itself."""
        return client in self.settings.clients and client != self.session.runtime

    def hook_files(self, client: str) -> tuple[Path, ...]:
        """Return the user's files of a client's hooks, and then the trusted project's."""
        if not (adapter := self.clients.get(client)):
            return ()
        in_project = _sources.project_files(adapter, self.project) if self.project else ()
        return *_sources.user_files(adapter, self.session.environ), *in_project

    def translate(self, call: ToolCall, client: str) -> list[TranslatedCall]:
        return translate(call, self.session, client, self.clients)

    def file(self, suffix: str) -> Path:
        """Return the path of one of this session's files."""
        return self.home / "native" / f"{safe_name(self.session.id)}{suffix}"

    def claim_once(self, hook: str) -> bool:
        """Mark a `once` hook as run, and return whether this is its first run in the session."""
        key = (self.session.id, hook)
        is_new = key not in self.memory.ran_once
        self.memory.ran_once[key] = None
        return is_new

    def tell_of_skipped_hooks(self) -> None:
        """Tell of hooks that lack an adapter or trust. Trust can lapse, so call this often."""
        if self.session.parent:
            return
        for client in self.settings.clients:
            if client not in self.clients:
                self.thread.notify(
                    f"The hooks of {client} do not run, since its adapter is not loaded. Enable "
                    f"the plugin client-{client}, or change `clients` in [plugins.native].",
                    problem=True,
                )

        adapters = [each for each in self._adapters if self.runs_hooks_of(each.name)]
        if not adapters:
            return
        trusted = Path(self.session.projects[0]) if self.session.projects else None
        if trusted and not self.session.project:
            # Even if no hook is left: a file that was emptied or deleted has stopped its hooks too.
            self._tell_untrusted(trusted, _sources.hook_paths(self._adapters, trusted))

        known = trusted or self.project
        for folder in takewhile(lambda each: each != known, self._ancestors()):
            if folder != self.user_home and (files := _sources.with_hooks(adapters, folder)):
                self._tell_untrusted(folder, files)
                return

    def report(self, *replies: HookReply) -> None:
        """Pass on the parts of each reply that are for the user."""
        for reply in replies:
            if reply.failure:
                failure = f"The hook {reply.hook} failed: {reply.failure}"
                self.thread.notify(f"{failure}\nFix the hook, or remove it.", problem=True)
            for text in filter(None, (reply.message, reply.stop)):
                self.thread.notify(text)
                self._emit("native.message", reply.hook, text)
            if reply.ignored:
                fields = ", ".join(reply.ignored)
                self.thread.notify(f"The hook {reply.hook} sets {fields}, which native ignores.")
            if reply.output:
                self._emit("native.output", reply.hook, reply.output)

    @property
    def _adapters(self) -> list[ClientAdapter]:
        return [self.clients[name] for name in CLIENTS if name in self.clients]

    def _emit(self, name: str, hook: str, text: str) -> None:
        self.thread.emit(name, {"hook": hook, "text": text[:_MAX_EVENT_CHARS]})

    def _ancestors(self) -> list[Path]:
        return [Path(self.session.cwd), *Path(self.session.cwd).parents]

    def _tell_untrusted(self, root: Path, paths: Sequence[Path]) -> None:
        names = ", ".join(str(path.relative_to(root)) for path in paths[:_MAX_NAMED])
        self.thread.notify(
            f"The client hooks of the project {root} are not trusted as they stand, so native runs "
            f"none of them. Read {names or 'its hook files'}, then run `hookstead trust` there.",
            problem=True,
        )


def with_context(*, in_evaluators: bool) -> Callable[[_Hook], _Hook]:
    """Give a hook a `NativeContext` as its first argument, in place of its fields.

    `in_evaluators` says whether it also runs in the sessions of prompt and agent handlers.
    """

    shared = inspect.signature(NativeContext).parameters

    def decorate(function: _Hook) -> _Hook:
        async def hook(**arguments: Any) -> Any:
            if "resource" not in arguments:  # A program calls the hook itself, without a host.
                arguments.setdefault("clients", bundled_clients())
                with closing(Memory()) as memory:
                    return await hook(**arguments, resource=memory)
            ctx = NativeContext(*map(arguments.pop, shared))
            if is_evaluator(ctx.session) and not in_evaluators:
                return None
            return await function(ctx, **arguments)

        # The host chooses a hook's arguments by its signature.
        _, *own = inspect.signature(function).parameters
        hook.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
            [inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY) for name in (*shared, *own)]
        )
        return hook

    return decorate
