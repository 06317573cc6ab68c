"""What the groups of one run share, and how they take turns."""

import random
import tempfile
import time
from pathlib import Path

from attrs import field, frozen

from .figures import Figure


@frozen(eq=False)
class Run:
    scratch: Path
    quick: bool = False
    notes: list[str] = field(factory=list)
    """Paragraphs to print under the table."""
    panels: dict = field(factory=dict)
    """For the plot: by title, each contender's figure."""

    def folder(self):
        return Path(tempfile.mkdtemp(dir=self.scratch))

    def size(self, full):
        return max(full // 10, 2) if self.quick else full

    def interleaved(self, cases, rounds):
        """Yield each case's name and value once a round, so that drift hits them all alike.

        The order changes, or one case would always inherit the same neighbour's cold caches.
        """
        order, shuffler = list(cases.items()), random.Random(0)
        for _ in range(self.size(rounds)):
            shuffler.shuffle(order)
            yield from order

    def sample(self, cases, rounds):
        """Return a figure for each function, which returns its own milliseconds."""
        samples = {name: [] for name in cases}
        for name, function in self.interleaved(cases, rounds):
            samples[name].append(function())
        return {name: Figure(times, "ms") for name, times in samples.items()}

    def time(self, cases, rounds, batch=1):
        """Return each function's milliseconds: a sample for each call."""
        samples = {name: [] for name in cases}
        for name, function in self.interleaved(cases, rounds):
            for _ in range(batch):
                started = time.perf_counter()
                function()
                samples[name].append((time.perf_counter() - started) * 1000)
        return samples

    async def time_async(self, cases, rounds, batch=1):
        samples = {name: [] for name in cases}
        for name, function in self.interleaved(cases, rounds):
            for _ in range(batch):
                started = time.perf_counter()
                await function()
                samples[name].append((time.perf_counter() - started) * 1000)
        return samples
