// A small chart. It stretches to its box, so its labels are ordinary text beside it.

import { svg } from "./dom.js";
import { duration } from "./format.js";

const WIDTH = 300;
const HEIGHT = 60;

/** Return the median, the 95th percentile and the maximum. */
export function quantiles(samples) {
  const sorted = samples.toSorted((a, b) => a - b);
  return [0.5, 0.95, 1].map((share) => sorted[Math.ceil(share * sorted.length) - 1]);
}

/** Plot the durations of calls in order, with a line at their median. */
export function latencyPlot(samples) {
  const [median, , max] = quantiles(samples);

  // Use a square-root scale: on a linear one, a slow first call would flatten the rest.
  const y = (ms) => HEIGHT - 2 - Math.sqrt(ms / (max || 1)) * (HEIGHT - 4);
  const drawn = samples.length > 1 ? samples : [max, max];
  const points = drawn.map((ms, at) => `${(at / (drawn.length - 1)) * WIDTH},${y(ms)}`).join(" ");
  const label = `Latency of the last ${samples.length} calls, median ${duration(median)}`;
  const box = { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, preserveAspectRatio: "none" };
  return svg(
    "svg.plot",
    { ...box, role: "img", "aria-label": label },
    svg("polygon.area", { points: `0,${HEIGHT} ${points} ${WIDTH},${HEIGHT}` }),
    svg("line.guide", { x1: 0, x2: WIDTH, y1: y(median), y2: y(median) }),
    svg("polyline.line", { points }),
  );
}
