"""The daemon's Prometheus metrics."""

import bisect
import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

from prometheus_client import CollectorRegistry, Counter, ProcessCollector
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from ..._hooks.hook import Hook
from ..._plugins.plugin import Plugin
from ..._runtime.bus import Bus
from ..._runtime.driver import Driver
from ..._runtime.hook_calls import HookCalls
from ..._runtime.writer import Pending
from ..._values.entries import CallEnded, HooksRan, TurnEnd
from ..._values.logger import Logger
from ..http.feed import Feed

_SAMPLES = 200
_BUCKETS = (0.0001, 0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10, 60, math.inf)


class HookTimes:
    """Records how long hooks take. A `Histogram` takes longer to do that than most hooks to run."""

    def __init__(self) -> None:
        self.seconds: defaultdict[tuple[str, str], list[float]] = defaultdict(
            lambda: [0] * (len(_BUCKETS) + 1)
        )
        """By plugin and point: a count for each bucket, then the sum."""
        self.latest = HookCalls()

    def record(self, hook: Hook, point: str, seconds: float, failure: str | None) -> None:
        counts = self.seconds[hook.plugin, point]
        counts[bisect.bisect_left(_BUCKETS, seconds)] += 1
        counts[-1] += seconds
        self.latest.record(hook, point, seconds, failure)

    def latency(self, plugin: Plugin) -> list[float]:
        """Return the milliseconds of a plugin's latest hook calls, the oldest first."""
        points = self.latest.by_point(plugin.name, plugin.revision).values()
        calls = sorted((ended, seconds) for each in points for ended, _, seconds, _ in each)
        return [round(seconds * 1000, 3) for _, seconds in calls[-_SAMPLES:]]


class Metrics(Collector):
    """Counts what is committed, and reads the rest when it is scraped."""

    def __init__(self, times: HookTimes, bus: Bus, driver: Driver, feed: Feed, log: Logger) -> None:
        self._times, self._bus, self._driver, self._feed, self._log = times, bus, driver, feed, log
        self.registry = registry = CollectorRegistry()
        self._turns = Counter("hookstead_turns", "Turns ended.", ["status"], registry=registry)
        self._calls = Counter("hookstead_tool_calls", "Calls ended.", ["status"], registry=registry)
        self._tokens = Counter("hookstead_tokens", "Model tokens.", ["kind"], registry=registry)
        self._answers = Counter(
            "hookstead_hook_answers", "Hooks' answers.", ["plugin", "answer"], registry=registry
        )
        ProcessCollector(registry=registry)
        registry.register(self)
        bus.on_commit.append(self._count)

    def _count(self, thread: str, items: Sequence[Pending]) -> None:
        for _, item, _ in items:
            match item:
                case TurnEnd(status=status, usage=usage):
                    self._turns.labels(status).inc()
                    if status != "waiting":
                        self._tokens.labels("input").inc(max(usage.input_tokens, 0))
                        self._tokens.labels("output").inc(max(usage.output_tokens, 0))
                    self._log.info("turn ended", thread=thread, status=status)
                case CallEnded():
                    self._calls.labels(item.status).inc()
                case HooksRan():
                    for answer in item.answers:
                        self._answers.labels(answer.plugin, answer.answer).inc()

    def collect(self) -> Iterator[Metric]:
        subscribers = sum(map(len, self._feed.subscribers.values()))
        yield GaugeMetricFamily("hookstead_listeners", "WebSocket listeners.", subscribers)
        yield GaugeMetricFamily("hookstead_running", "Turns and effects.", len(self._driver.tasks))
        dropped = CounterMetricFamily(
            "hookstead_dropped_events", "For slow observers.", labels=["plugin"]
        )
        for plugin, count in self._bus.dropped.items():
            dropped.add_metric([plugin], count)
        yield dropped

        seconds = HistogramMetricFamily(
            "hookstead_hook_seconds", "Hook calls.", labels=["plugin", "point"]
        )
        for labels, (*counts, total) in list(self._times.seconds.items()):
            buckets = zip(map(floatToGoString, _BUCKETS), itertools.accumulate(counts), strict=True)
            seconds.add_metric(labels, list(buckets), total)
        yield seconds
