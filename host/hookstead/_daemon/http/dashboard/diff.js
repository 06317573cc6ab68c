// A rewrite of a call's arguments, as a diff.

import { el } from "./dom.js";
import { asText, count, visible } from "./format.js";

const MAX_CELLS = 1_000_000;
const CONTEXT = 2;

export function argumentDiff(before, after) {
  const textAt = (args, name) => (Object.hasOwn(args, name) ? asText(args[name]) : null);
  const changes = Object.keys({ ...before, ...after })
    .filter((name) => JSON.stringify(before[name]) !== JSON.stringify(after[name]))
    .map((name) => [
      el("div.diff-name", visible(name)),
      lines(textAt(before, name), textAt(after, name)),
    ]);
  return changes.length ? el("div.diff", changes) : el("p.muted", "The arguments are the same.");
}

function lines(before, after) {
  return compare(before?.split("\n") ?? [], after?.split("\n") ?? []).map(
    ({ same, old, fresh }) => {
      if (same) return context(same);
      const isPaired = old.length === fresh.length;
      const words = old.map((text, at) => isPaired && compare(split(text), split(fresh[at])));
      const side = (texts, name) =>
        texts.map((text, at) => (words[at] ? marked(words[at], name) : visible(text)));
      return [
        side(old, "old").map((content) => el("del", content)),
        side(fresh, "fresh").map((content) => el("ins", content)),
      ];
    },
  );
}

function context(same) {
  const draw = (text) => el("div.diff-same", visible(text));
  const hidden = same.length - 2 * CONTEXT;
  if (hidden < 2) return same.map(draw);
  const gap = el("div.diff-name", `⋯ ${count(hidden, "unchanged line")}`);
  return [same.slice(0, CONTEXT).map(draw), gap, same.slice(-CONTEXT).map(draw)];
}

function split(text) {
  return text.match(/[\p{L}\p{N}_]+|./gsu) ?? [];
}

function marked(runs, side) {
  return runs.map((run) => {
    const text = visible((run.same ?? run[side]).join(""));
    return run.same || !text ? text : el("mark", text);
  });
}

/** Split two lists into runs, each `{same}` or `{old, fresh}`, by longest common subsequence. */
function compare(a, b) {
  let head = 0;
  let tail = 0;
  const shortest = Math.min(a.length, b.length);
  while (head < shortest && a[head] === b[head]) head++;
  while (head + tail < shortest && a.at(-1 - tail) === b.at(-1 - tail)) tail++;

  const middle = align(a.slice(head, a.length - tail), b.slice(head, b.length - tail));
  const runs = [{ same: a.slice(0, head) }, ...middle, { same: a.slice(a.length - tail) }];
  return runs.filter((run) => run.same?.length !== 0);
}

function align(a, b) {
  if (a.length * b.length > MAX_CELLS) return [{ old: a, fresh: b }];

  const common = Array.from({ length: a.length + 1 }, () => new Uint16Array(b.length + 1));
  for (let i = a.length - 1; i >= 0; i--) {
    for (let j = b.length - 1; j >= 0; j--) {
      common[i][j] =
        a[i] === b[j] ? common[i + 1][j + 1] + 1 : Math.max(common[i + 1][j], common[i][j + 1]);
    }
  }

  const runs = [];
  const run = (side, blank) =>
    (runs.at(-1)?.[side] ? runs.at(-1) : runs[runs.push(blank) - 1])[side];
  for (let i = 0, j = 0; i < a.length || j < b.length;) {
    if (a[i] === b[j]) {
      run("same", { same: [] }).push(a[i++]);
      j++;
    } else if (j === b.length || (i < a.length && common[i + 1][j] >= common[i][j + 1])) {
      run("old", { old: [], fresh: [] }).push(a[i++]);
    } else {
      run("fresh", { old: [], fresh: [] }).push(b[j++]);
    }
  }
  return runs;
}
