"""What the daemon counts and times. It needs no Prometheus, so it can begin before that loads."""

import bisect
import math
import time
from collections import Counter, defaultdict
from collections.abc import Sequence

from ..._hooks.hook import Hook
from ..._plugins.plugin import Plugin
from ..._runtime.hook_calls import HookCalls
from ..._runtime.writer import Pending
from ..._values.entries import CallEnded, HooksRan, TurnEnd
from ..._values.logger import Logger

_SAMPLES = 200
BUCKETS = (0.0001, 0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10, 60, math.inf)


class HookTimes:
    """Records how long hooks take. A `Histogram` takes longer to do that than most hooks to run."""

    def __init__(self) -> None:
        self.seconds: defaultdict[tuple[str, str], list[float]] = defaultdict(
            lambda: [0] * (len(BUCKETS) + 1)
        )
        """By plugin and point: a count for each bucket, then the sum."""
        self.latest = HookCalls()

    def record(self, hook: Hook, point: str, seconds: float, failure: str | None) -> None:
        counts = self.seconds[hook.plugin, point]
        counts[bisect.bisect_left(BUCKETS, seconds)] += 1
        counts[-1] += seconds
        self.latest.record(hook, point, seconds, failure)

    def latency(self, plugin: Plugin) -> list[float]:
        """Return the milliseconds of a plugin's latest hook calls, the oldest first."""
        points = self.latest.by_point(plugin.name, plugin.revision).values()
        calls = sorted((ended, seconds) for each in points for ended, _, seconds, _ in each)
        return [round(seconds * 1000, 3) for _, seconds in calls[-_SAMPLES:]]


class Counts:
    """Counts what is committed. Each counter's keys are the values of a metric's labels."""

    def __init__(self, log: Logger) -> None:
        self._log, self.since = log, time.time()
        self.turns: Counter[tuple[str, ...]] = Counter()
        self.calls: Counter[tuple[str, ...]] = Counter()
        self.tokens: Counter[tuple[str, ...]] = Counter()
        self.answers: Counter[tuple[str, ...]] = Counter()

    def add(self, thread: str, items: Sequence[Pending]) -> None:
        for _, item, _ in items:
            match item:
                case TurnEnd(status=status, usage=usage):
                    self.turns[status,] += 1
                    if status != "waiting":
                        self.tokens["input",] += max(usage.input_tokens, 0)
                        self.tokens["output",] += max(usage.output_tokens, 0)
                    self._log.info("turn ended", thread=thread, status=status)
                case CallEnded():
                    self.calls[item.status,] += 1
                case HooksRan():
                    self.answers.update((each.plugin, each.answer) for each in item.answers)
