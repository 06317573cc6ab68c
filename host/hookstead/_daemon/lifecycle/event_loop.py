"""The daemon's event loop, which one plugin's tasks and threads can neither end nor use up."""

import asyncio
import functools
import logging
import sys
import traceback
import types
from collections import defaultdict
from collections.abc import Callable, Coroutine
from concurrent.futures import Executor, ThreadPoolExecutor
from typing import Any

from ..._hooks.abandoned import Interruptible
from .heartbeat import Heartbeat


class EventLoop(asyncio.SelectorEventLoop):
    def __init__(self, heartbeat: Heartbeat) -> None:
        super().__init__(heartbeat)
        self._codes = heartbeat.codes
        self._pools: defaultdict[str, Executor] = defaultdict(ThreadPoolExecutor)

    def run_to_end(self, main: Coroutine[Any, Any, None]) -> None:
        """`sys.exit()` in any task would end `run_until_complete`. Here it ends only that task."""
        task = self.create_task(main)
        while not task.done():
            try:
                self.run_until_complete(task)
            except (SystemExit, KeyboardInterrupt):
                if task.done():
                    raise
                logging.getLogger("hookstead").exception("a plugin's task tried to exit")
        if left := asyncio.all_tasks(self):
            for each in left:
                each.cancel()
            self.run_until_complete(asyncio.wait(left, timeout=1))
        task.result()

    def run_in_executor(  # type: ignore[override]
        self, executor: Executor | None, function: Callable[..., Any], *arguments: Any
    ) -> asyncio.Future[Any]:
        """Run a plugin's `asyncio.to_thread` in a pool of its own, and under its name."""
        if executor is not None:
            return super().run_in_executor(executor, function, *arguments)
        for frame, line in traceback.walk_stack(sys._getframe()):
            if code := self._codes.owner(file := frame.f_code.co_filename):
                job = Interruptible(_as_if_at(file, line, functools.partial(function, *arguments)))
                return job.watch(super().run_in_executor(self._pools[code["name"]], job.run))
        return super().run_in_executor(None, function, *arguments)


def _as_if_at(file: str, line: int, function: Callable[[], Any]) -> Callable[[], Any]:
    """Wrap a function in a frame at the plugin's line, so that its stack names the plugin."""
    call = lambda: function()  # noqa: E731
    code = call.__code__.replace(co_filename=file, co_firstlineno=line, co_name="<to_thread>")
    return types.FunctionType(code, {}, closure=call.__closure__)
