"""Samples, the verdicts on them, and the table."""

import math
import statistics

from attrs import field, frozen

HEADER = "| measure | figure: median (quartiles, samples) | target | |\n|---|---|---|---|"


def number(value):
    """Three significant digits, with no exponent."""
    if value == int(value) or abs(value) >= 100:
        return f"{value:,.0f}"
    return f"{value:.{2 - math.floor(math.log10(abs(value)))}f}"


@frozen
class Figure:
    samples: tuple[float, ...] = field(converter=tuple)
    unit: str = ""

    @property
    def median(self):
        return statistics.median(self.samples)

    @property
    def quartiles(self):
        if len(self.samples) == 1:
            return self.median, self.median
        low, _, high = statistics.quantiles(self.samples, method="inclusive")
        return low, high

    @property
    def p99(self):
        percentiles = statistics.quantiles(self.samples, n=100, method="inclusive")
        return Figure(percentiles[-1:], self.unit)

    def __str__(self):
        text = f"{number(self.median)} {self.unit}".strip()
        if len(self.samples) == 1:
            return text
        low, high = map(number, self.quartiles)
        return f"{text} ({low} to {high}, n={len(self.samples):,})"


@frozen
class Row:
    """`met` is `None` where a figure is there for comparison, and has no target."""

    measure: str
    figure: Figure | str
    target: str = ""
    met: bool | None = None


def within(measure, figure, factor, base, of):
    """`figure` may be up to `factor` times `base`, which `of` names."""
    ratio = figure.median / base.median
    return Row(measure, f"{figure}: {ratio:.2f}x", f"within {factor:.3g}x {of}", ratio <= factor)


def faster(measure, figure, factor, base, than):
    ratio = base.median / figure.median
    target = f"{factor:.3g}x faster than {than}"
    return Row(measure, f"{figure}: {ratio:.2f}x faster", target, ratio >= factor)


def beside(measure, figure, base, of):
    """A ratio with no target, such as that of a floor."""
    return Row(measure, f"{figure}: {figure.median / base.median:.2f}x {of}")


def at_most(measure, figure, limit):
    target = f"at most {number(limit)} {figure.unit}".strip()
    return Row(measure, figure, target, figure.median <= limit)


def all_of(measure, count, total):
    return Row(measure, f"{count:,} of {total:,}", "all", count == total)


def section(group, rows):
    """Return a group's lines of the table, which go under `HEADER`."""
    verdicts = {True: "met", False: "**missed**", None: ""}
    lines = [f"| {r.measure} | {r.figure} | {r.target} | {verdicts[r.met]} |" for r in rows]
    return "\n".join([f"| **{group}** | | | |", *lines])
