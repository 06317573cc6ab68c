// The Activity view: what every session is doing, the newest first.

import { approvalCards } from "./approvals.js";
import { el, reconcile, say } from "./dom.js";
import { count, threadLink, titleOf, when } from "./format.js";
import { noticeRow } from "./notices.js";
import { barPlot } from "./plots.js";
import { marksOf, row } from "./rows.js";
import { clients, runtimeTitle } from "./runtimes.js";
import { threadRow } from "./threads.js";
import { emptyState, heading, runtimeSelect, runtimeTag, searchBox, select } from "./widgets.js";

const PAGE = 100;
const BARS = 36;
const BAR_SECONDS = [1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 21_600, 86_400];

function markedAs(...words) {
  return (item) => marksOf(item).some((mark) => words.includes(mark));
}

const isCall = (item) => item.kind === "call";
const isNotice = (item) => item.kind === "notice";
const isDenied = markedAs("denied", "deny", "blocked", "block");
const isRewritten = markedAs("rewritten", "amended");
const isFailure = markedAs("error", "failed", "failure", "uncertain");

/** The Highlights filter: it hides routine events, and those that repeat another row. */
function isNotable(item) {
  if (item.kind === "end") return !["completed", "failed"].includes(item.ending.status);
  if (item.kind === "hooks") return !markedAs("env", "messages", "patch")(item) || isDenied(item);
  return !["session.created", "session.updated", "client.event"].includes(item.type);
}

const FILTERS = new Map([
  ["Highlights", isNotable],
  ["Tool calls", isCall],
  ["Denied", isDenied],
  ["Changed", isRewritten],
  ["Asked", (item) => item.question || item.asked || markedAs("asked", "ask")(item)],
  ["Failed", isFailure],
  ["Notices", isNotice],
  ["Messages", (item) => item.kind === "message"],
  ["Everything", () => true],
]);

const NO_MATCH = emptyState(
  "Nothing matches",
  "Try fewer words, or another filter. This page keeps recent activity; Threads has the rest.",
);

/** The chosen filters, kept here so that they survive a switch to another view. */
const chosen = { search: "", runtime: "", filter: "Highlights" };

export function activityView({ live }) {
  let limit = PAGE;
  let pausedAt = Infinity;

  const refilter = () => {
    Object.assign(chosen, { search: search.value, runtime: runtime.value, filter: filter.value });
    limit = PAGE;
    update();
  };
  const togglePause = () => {
    pausedAt = pausedAt === Infinity ? (live.log.items.at(-1)?.key ?? 0) : Infinity;
    update();
  };
  const showMore = () => {
    limit += PAGE;
    update();
  };

  const search = searchBox("Search activity", refilter);
  const runtime = runtimeSelect(refilter);
  const filter = select(
    "Show",
    [...FILTERS.keys()].map((name) => [name, name]),
    refilter,
  );
  [search.value, runtime.value, filter.value] = [chosen.search, chosen.runtime, chosen.filter];
  const pause = el("button", { type: "button", onclick: togglePause });
  const more = el("button.more", { type: "button", onclick: showMore }, "Show older");
  const [summary, list] = [el("div.summary"), el("div.card.feed")];
  const [waiting, recent] = [el("div.stack"), el("div.card.compact")];
  const sections = [
    el("section.rail-waiting", el("h2", "Waiting for you"), waiting),
    el("section.rail-recent", el("h2", "Recent threads"), recent),
  ];

  function update() {
    const items = live.log.items.filter((item) => item.kind !== "start");
    const found = items.filter(matcher(live));
    const shown = found.filter((item) => item.key <= pausedAt).reverse();
    const rows = shown
      .slice(0, limit)
      .map((item) => activityRow(item, live.threads.get(item.thread)));
    const blank = live.connection !== "connecting" && (items.length ? NO_MATCH : nothingYet());

    reconcile(list, rows.length ? rows : [blank]);
    reconcile(summary, figures(items));
    more.hidden = shown.length <= limit;
    say(pause, pausedAt === Infinity ? "Pause" : `Resume (${found.length - shown.length} new)`);

    reconcile(waiting, approvalCards(live));
    reconcile(recent, [...live.threads.values()].slice(-6).reverse().map(threadRow));
    for (const section of sections) section.hidden = !section.lastChild.hasChildNodes();
  }

  const head = heading("Activity", "Every agent, and what the hooks said.");
  const toolbar = el("div.toolbar", search, runtime, filter, pause);
  const stream = el("div.stream", summary, toolbar, list, more);
  const node = el("div", head, el("div.split", stream, el("div.rail", sections)));
  return { title: "Activity", node, update };
}

function nothingYet() {
  return emptyState(
    "No activity yet",
    "Every prompt, tool call and hook answer appears here as it happens. Connect a coding " +
      "client, or start a thread under Chat.",
    ...clients.map(({ name }) => `hookstead install ${name}`),
  );
}

function matcher(live) {
  const words = chosen.search.toLowerCase().split(/\s+/).filter(Boolean);
  const isWanted = FILTERS.get(chosen.filter);
  return (item) => {
    const thread = live.threads.get(item.thread);
    if ((chosen.runtime && thread?.runtime !== chosen.runtime) || !isWanted(item)) return false;
    if (!words.length) return true;
    const about = [item.thread, thread?.cwd, runtimeTitle(thread?.runtime), ...marksOf(item)];
    const context = about.join(" ").toLowerCase();
    return words.every((word) => item.words.includes(word) || context.includes(word));
  };
}

function activityRow(item, thread) {
  const stamp = `${thread?.runtime} ${thread?.title}`;
  const lead = () => runtimeTag(thread?.runtime);
  const link = (text) => el("a", { href: threadLink(item.thread) }, text);
  if (isNotice(item)) {
    const source = () => [lead(), link(thread ? titleOf(thread) : item.thread)];
    return noticeRow(item, { stamp, source });
  }
  const where = thread && ` of “${titleOf(thread)}” in ${thread.cwd}`;
  return row(item, { stamp, lead, footer: () => el("p.muted", link("Open the timeline"), where) });
}

function figures(items) {
  const calls = items.filter(isCall);
  if (!calls.length) return [];

  // Use the shortest interval per bar at which the plot still covers every call.
  const [since, now] = [calls[0].time, Date.now() / 1000];
  const span = now - since;
  const width = BAR_SECONDS.find((each) => each * (BARS - 1) >= span) ?? span / (BARS - 1);
  const buckets = Array.from({ length: BARS }, () => ({ all: 0, bad: 0 }));
  for (const call of calls) {
    const age = Math.floor(now / width) - Math.floor(call.time / width);
    const bucket = buckets[Math.max(0, BARS - 1 - Math.max(0, age))];
    bucket.all += 1;
    bucket.bad += isDenied(call);
  }

  const figure = (name, tone, isCounted) => {
    const total = calls.filter(isCounted).length;
    const number = () => el("b", { "data-tone": total ? tone : "plain" }, total.toLocaleString());
    return { key: name, stamp: total, draw: () => el("div", number(), el("span", name)) };
  };
  const label = `${count(calls.length, "tool call")} since ${when(since)}`;
  const plot = () => el("div.trend", barPlot(buckets, label), el("span", `since ${when(since)}`));
  return [
    figure("tool calls", "plain", isCall),
    figure("denied", "bad", isDenied),
    figure("changed", "change", isRewritten),
    figure("failed", "wait", isFailure),
    { key: "plot", stamp: JSON.stringify([since, buckets]), draw: plot },
  ];
}
