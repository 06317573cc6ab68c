// Small charts. They stretch to their box, so their labels are ordinary text beside them.

import { el, svg } from "./dom.js";
import { duration } from "./format.js";

const WIDTH = 300;
const HEIGHT = 60;

/** A bar for each `{all, bad}`, with the `bad` share at the bottom. */
export function barPlot(buckets, label) {
  const top = Math.max(4, ...buckets.map((bucket) => bucket.all));
  const step = WIDTH / buckets.length;
  const bar = (kind, at, value) => {
    const height = Math.max(2, (value / top) * HEIGHT);
    return svg(`rect.${kind}`, { x: at * step, y: HEIGHT - height, width: step * 0.7, height });
  };
  const bars = buckets.map(({ all, bad }, at) => [
    bar(all ? "bar" : "bar-none", at, all),
    bad > 0 && bar("bar-bad", at, bad),
  ]);
  return canvas(label, bars);
}

/** Plot the durations of calls in order, with their median, 95th percentile and maximum. */
export function latencyPlot(samples) {
  const sorted = samples.toSorted((a, b) => a - b);
  const [median, p95, max] = [0.5, 0.95, 1].map((q) => sorted[Math.ceil(q * sorted.length) - 1]);

  // Use a square-root scale: on a linear one, a slow first call would flatten the rest.
  const y = (ms) => HEIGHT - 2 - Math.sqrt(ms / (max || 1)) * (HEIGHT - 4);
  const drawn = samples.length > 1 ? samples : [max, max];
  const points = drawn.map((ms, at) => `${(at / (drawn.length - 1)) * WIDTH},${y(ms)}`).join(" ");
  const label = `Latency of the last ${samples.length} calls, median ${duration(median)}`;
  const plot = canvas(label, [
    svg("polygon.area", { points: `0,${HEIGHT} ${points} ${WIDTH},${HEIGHT}` }),
    svg("line.guide", { x1: 0, x2: WIDTH, y1: y(median), y2: y(median) }),
    svg("polyline.line", { points }),
  ]);

  const figures = { median: duration(median), p95: duration(p95), max: duration(max) };
  const pairs = Object.entries({ ...figures, calls: `last ${samples.length}` });
  const legend = pairs.map(([name, value]) => el("div", el("dt", name), el("dd", value)));
  return el("div.latency", plot, el("dl.figures", legend));
}

function canvas(label, shapes) {
  const box = { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, preserveAspectRatio: "none" };
  return svg("svg.plot", { ...box, role: "img", "aria-label": label }, shapes);
}
