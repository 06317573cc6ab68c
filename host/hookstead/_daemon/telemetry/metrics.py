"""The daemon's Prometheus metrics."""

import itertools
from collections import Counter
from collections.abc import Iterator

from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from ..._runtime.bus import Bus
from ..._runtime.driver import Driver
from ..http.feed import Feed
from .counts import BUCKETS, Counts, HookTimes


class Metrics(Collector):
    """Reads the daemon's figures when it is scraped."""

    def __init__(
        self, times: HookTimes, counts: Counts, bus: Bus, driver: Driver, feed: Feed
    ) -> None:
        self._times, self._counts = times, counts
        self._bus, self._driver, self._feed = bus, driver, feed
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        self.registry.register(self)

    def collect(self) -> Iterator[Metric]:
        counts = self._counts
        dropped = Counter[tuple[str, ...]]({(name,): n for name, n in self._bus.dropped.items()})
        yield self._counter("hookstead_turns", "Turns ended.", counts.turns, "status")
        yield self._counter("hookstead_tool_calls", "Calls ended.", counts.calls, "status")
        yield self._counter("hookstead_tokens", "Model tokens.", counts.tokens, "kind")
        yield self._counter(
            "hookstead_hook_answers", "Hooks' answers.", counts.answers, "plugin", "answer"
        )
        yield self._counter("hookstead_dropped_events", "For slow observers.", dropped, "plugin")

        subscribers = sum(map(len, self._feed.subscribers.values()))
        yield GaugeMetricFamily("hookstead_listeners", "WebSocket listeners.", subscribers)
        yield GaugeMetricFamily("hookstead_running", "Turns and effects.", len(self._driver.tasks))

        seconds = HistogramMetricFamily(
            "hookstead_hook_seconds", "Hook calls.", labels=["plugin", "point"]
        )
        for labels, (*calls, total) in list(self._times.seconds.items()):
            buckets = zip(map(floatToGoString, BUCKETS), itertools.accumulate(calls), strict=True)
            seconds.add_metric(labels, list(buckets), total)
        yield seconds

    def _counter(
        self, name: str, text: str, counts: Counter[tuple[str, ...]], *labels: str
    ) -> Metric:
        family = CounterMetricFamily(name, text, labels=labels)
        for values, count in counts.items():
            family.add_metric(values, count, created=self._counts.since)
        return family
