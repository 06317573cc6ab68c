"""Plugins' resources: entered once for a host, and shared by the sets of all its projects."""

import asyncio
import contextlib
import threading
from collections.abc import Awaitable, Callable, Container, Iterable, Iterator
from concurrent.futures import Future
from contextlib import AbstractAsyncContextManager, AbstractContextManager
from typing import Any

from .._values.errors import InvalidError, describe
from .._values.logger import Logger

_LEAVE_SECONDS = 10.0
_POLL_SECONDS = 0.25
_EVENT_SECONDS = 0.25
"""A call's last events reach observers a moment after the call has ended."""


class Resource:
    """One entered context manager.

    A thread or a task of its own holds it, since many must be left where they were entered.
    """

    def __init__(self, key: tuple[Any, ...], manager: Any, loop: asyncio.AbstractEventLoop) -> None:
        self.key = key
        self._entered, self._release, self._left = Future[Any](), Future[None](), Future[None]()
        if isinstance(manager, AbstractAsyncContextManager):
            self._task = asyncio.run_coroutine_threadsafe(self._hold_async(manager), loop)
        elif isinstance(manager, AbstractContextManager):
            name = "hookstead-resource"
            threading.Thread(target=self._hold, args=[manager], name=name, daemon=True).start()
        else:
            raise InvalidError("plugin_resource must return a context manager.")

    @property
    def value(self) -> Any:
        """Blocks until it is entered, and raises what entering raised."""
        return self._entered.result()

    @property
    def has_failed(self) -> bool:
        return self._entered.done() and self._entered.exception() is not None

    def _hold(self, manager: AbstractContextManager[Any]) -> None:
        with self._reporting(), manager as value:
            self._entered.set_result(value)
            self._release.result()

    async def _hold_async(self, manager: AbstractAsyncContextManager[Any]) -> None:
        with self._reporting():
            async with manager as value:
                self._entered.set_result(value)
                await asyncio.shield(asyncio.wrap_future(self._release))

    @contextlib.contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            failure = error if isinstance(error, Exception) else RuntimeError(describe(error))
            (self._left if self._entered.done() else self._entered).set_exception(failure)
        if not self._left.done():
            self._left.set_result(None)

    def leave(self) -> Future[None]:
        """Start leaving. A manager that is still entering leaves later, and is not waited for."""
        self._release.set_result(None)
        return self._left if self._entered.done() else self._release


class _User:
    """A hook, a tool or a turn that is running, with the plugin sets that it needs."""

    def __init__(self, users: set["_User"], plugins: object) -> None:
        self._users, self.sets = users, [plugins]

    def __enter__(self) -> list[Any]:
        self._users.add(self)
        return self.sets

    def __exit__(self, *_: object) -> None:
        self._users.remove(self)


class Resources:
    """All the resources of one host."""

    def __init__(self, log: Logger) -> None:
        self._log, self._loop = log, asyncio.get_running_loop()
        self._entered: list[Resource] = []
        self._entering: dict[tuple[Any, ...], threading.Lock] = {}
        """By plugin, since several projects may load at once."""
        self._users: set[_User] = set()

    def enter(self, key: tuple[Any, ...], make: Callable[[], Any]) -> Resource:
        """Return the resource for a key, entered if need be. Call it off the loop."""
        with self._entering.setdefault(key[:2], threading.Lock()):
            for resource in self._entered:
                if resource.key == key and not resource.has_failed:
                    return resource
            self._entered.append(resource := Resource(key, make(), self._loop))
            return resource

    @property
    def are_in_use(self) -> bool:
        """Whether any hook, tool or observer is running."""
        return bool(self._users)

    def in_use(self, plugins: object) -> AbstractContextManager[list[Any]]:
        """Within this block, a reload ends nothing of the plugin sets in the list that it gives."""
        return _User(self._users, plugins)

    async def wait_for_users(self, is_affected: Callable[[Any], bool]) -> None:
        """Wait until no plugin set of some kind is in use."""
        await asyncio.sleep(_EVENT_SECONDS)
        while any(is_affected(plugins) for user in self._users for plugins in user.sets):
            await asyncio.sleep(_POLL_SECONDS)

    def unused(self, used: Container[Resource]) -> list[Resource]:
        return [resource for resource in self._entered if resource not in used]

    def leave(self, resources: list[Resource]) -> Awaitable[None]:
        """Take resources out of use at once. Await the result to know that they have been left."""
        leaving = [each for each in resources if each in self._entered]
        for each in leaving:
            self._entered.remove(each)
        return self._wait([(each.key[0], each.leave()) for each in leaving])

    async def _wait(self, leaving: Iterable[tuple[str, Future[None]]]) -> None:
        for plugin, left in leaving:
            try:
                await asyncio.wait_for(asyncio.shield(asyncio.wrap_future(left)), _LEAVE_SECONDS)
            except Exception as error:
                problem = f"The resource of plugin {plugin!r} did not close cleanly"
                self._log.warning(f"{problem}: {describe(error)}", exc_info=error)
