"""The turn that every contender runs, the checks on it, and the worker that times it.

This runs in the peers' environments too, so it uses only the standard library.
"""

import asyncio
import functools
import itertools
import json
import sys
import time
import uuid
from abc import ABC, abstractmethod
from collections import Counter
from pathlib import Path

HOOKS = 10
PROMPT, ANSWER = "Add some numbers.", "done"
MODEL_CALLS, TOOL_CALLS, MESSAGES = 5, 4, 10

hook_calls = Counter()
_context_sizes = []
_call_numbers = itertools.count()


async def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


def next_call(messages):
    """Play the model: return the id and the arguments of a call, or `None` to answer."""
    _context_sizes.append(len(messages))
    step = len(_context_sizes)
    return (f"call_{next(_call_numbers)}", {"a": step, "b": 100}) if step <= TOOL_CALLS else None


class Contender(ABC):
    """One agent, kept in memory or in the SQLite file `database`. Only `turn` is timed."""

    hooks = HOOKS
    govern = None
    """If set, it makes our integration, which takes the place of the framework's own hooks."""

    def __init__(self, database=None):
        self.database = database
        self.messages = []
        """The thread so far, for a contender that leaves it with its caller."""
        self._earlier_turns = []

    async def open(self):  # noqa: B027
        pass

    async def close(self):  # noqa: B027
        pass

    async def new_thread(self):
        self.thread, self.messages, self.length = uuid.uuid4().hex, [], 0

    async def long_thread(self, turns):
        """Start a thread that has `turns` turns behind it. They are played once, and kept."""
        while len(self._earlier_turns) < turns * MESSAGES:
            await self.new_thread()
            await self.checked_turn()
            self._earlier_turns += self.messages
        await self.new_thread()
        self.messages, self.length = self._earlier_turns[: turns * MESSAGES], turns * MESSAGES

    @abstractmethod
    async def turn(self):
        """Send `PROMPT` on the current thread, and return the framework's own result."""

    @abstractmethod
    def read(self, result):
        """Bring `messages` up to date, and return the answer and the turn's tool results."""

    async def checked_turn(self):
        """Return a turn's milliseconds, once it is known to have done all of the work."""
        hook_calls.clear()
        _context_sizes.clear()
        started = time.perf_counter()
        result = await self.turn()
        elapsed = time.perf_counter() - started

        answer, results = self.read(result)
        assert answer == ANSWER, answer
        assert [*map(str, results)] == ["101", "102", "103", "104"], results
        assert _context_sizes == [self.length + n for n in (1, 3, 5, 7, 9)], _context_sizes
        assert hook_calls == Counter(
            before_model=self.hooks * MODEL_CALLS,
            after_model=self.hooks * MODEL_CALLS,
            before_tool=self.hooks * TOOL_CALLS,
            after_tool=self.hooks * TOOL_CALLS,
        ), hook_calls
        self.length += MESSAGES
        return elapsed * 1000

    async def sample(self, threads=1, turns=1, earlier=0):
        samples = []
        for _ in range(threads):
            await (self.long_thread(earlier) if earlier else self.new_thread())
            samples += [await self.checked_turn() for _ in range(turns)]
        return samples


def serve(kind, **options):
    """Answer requests, a line of JSON each, until the runner closes the pipe."""
    replies, sys.stdout = sys.stdout, sys.stderr  # A framework's banner is no reply.
    asyncio.run(_serve(functools.partial(kind, **options), replies))


async def _serve(make, replies):
    contenders = {}
    try:
        while line := await asyncio.to_thread(sys.stdin.readline):
            request = json.loads(line)
            database, close = request.pop("database", None), request.pop("close", False)
            if database not in contenders:
                contenders[database] = make(database and Path(database))
                await contenders[database].open()
            samples = await contenders[database].sample(**request)
            if close:
                await contenders.pop(database).close()
            print(json.dumps(samples), file=replies, flush=True)
    finally:
        for contender in contenders.values():
            await contender.close()
