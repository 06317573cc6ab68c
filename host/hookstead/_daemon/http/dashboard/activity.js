// The Activity view: the calls of the whole journal, the newest first, with the latest notices.

import { get } from "./api.js";
import { approvalCards } from "./approval-cards.js";
import { CallList } from "./call-list.js";
import { callRow } from "./call-row.js";
import { el, reconcile, setText, whileShown } from "./dom.js";
import { Filters } from "./filters.js";
import { oneLine, when } from "./format.js";
import { throttled } from "./live.js";
import { noticeRow } from "./notices.js";
import { clients, runtimeTitle } from "./runtimes.js";
import { threadRow } from "./threads.js";
import { button, emptyState, heading } from "./widgets.js";

const DECISIONS = [
  ["", "Any decision"],
  ["deny,ask", "Stopped"],
  ["deny", "Denied"],
  ["ask", "Asked"],
  ["allow", "Allowed"],
  ["overridden", "Overridden"],
  ["shadow", "Shadow"],
];
const AGES = [
  ["", "Any time"],
  ["1h", "Last hour"],
  ["24h", "Last 24 hours"],
  ["7d", "Last 7 days"],
];
/** The filters of `hookstead log` that come only from a link. */
const LINKED = ["plugin", "rule", "project", "member", "thread", "until"];
const FILTERS = ["text", "decision", "runtime", "root", "since", ...LINKED];

const NO_MATCH = emptyState("Nothing matches", "Try fewer words, or another filter.");

export function activityView(context) {
  const { live, signal, query } = context;
  const known = Object.entries(query).filter(([name]) => FILTERS.includes(name));
  const filters = new Filters(Object.fromEntries(known), throttled(300, search));
  const cards = approvalCards(context);
  let calls, searching;
  let notices = [];
  let isHeldByHand = false;

  // Rows must not slide away from someone who reads them.
  const isHeld = () =>
    isHeldByHand || Boolean(list.querySelector("[open]")) || list.getBoundingClientRect().top < 0;

  function search() {
    searching?.abort();
    searching = new AbortController();
    const until = AbortSignal.any([signal, searching.signal]);
    calls = new CallList({ live, signal: until }, filters.values, isHeld);
  }

  function toggleHold() {
    isHeldByHand = !isHeld();
    if (!isHeldByHand) for (const row of list.querySelectorAll("[open]")) row.open = false;
    follow();
  }

  function follow() {
    const held = calls.heldBack;
    setText(hold, isHeld() ? `Follow${held && ` (${held} new)`}` : "Hold");
    if (!isHeld() && held) calls.refresh();
  }

  function rows({ calls, next }) {
    const oldest = next ? calls.at(-1)?.time : 0;
    const told = filters.isNarrowed ? [] : notices.filter((each) => each.timestamp >= oldest);
    const timed = [
      ...calls.map((call) => [call.time, callRow(live, call, { hasSource: true })]),
      ...told.map((notice) => [notice.timestamp, noticeRow(notice, { hasSource: true })]),
    ];
    if (!timed.length) return [filters.isNarrowed ? NO_MATCH : nothingYet()];
    return timed.sort(([a], [b]) => b - a).map(([, entry]) => entry);
  }

  function update() {
    if (!isHeld()) notices = live.notices;
    // Until a new search answers, the rows of the last one stay.
    if (calls.data || calls.error) reconcile(list, calls.entries(rows));
    more.hidden = !calls.data?.next;
    follow();
    cards.update();
    reconcile(
      recent,
      [...live.threads.values()].slice(0, 6).map((thread) => threadRow(thread)),
    );
  }

  const hold = button("Hold", toggleHold, "button.hold");
  const more = button("Show older", () => calls.showOlder(), "button.more");
  const [list, recent] = [el("div.card.feed"), el("div.card.compact")];
  const rail = el(
    "div.rail",
    el("section.rail-waiting", el("h2", "Waiting for you"), cards.node),
    el("section.rail-recent", el("h2", "Recent threads"), recent),
  );
  const head = heading("Activity", "Every agent's calls, as they happen.", hold);
  const stream = el("div.stream", toolbar(filters), list, more);
  search();
  whileShown(list, update); // Closing a row or scrolling up ends a hold.
  return { title: "Activity", node: el("div", head, el("div.split", stream, rail)), update };
}

function toolbar(filters) {
  const runtimeChoices = (names) => [
    ["", "All runtimes"],
    ...names.map((name) => [name, runtimeTitle(name)]),
  ];
  const projectChoices = (paths) => [
    ["", "All projects"],
    ...paths.map((path) => [path, oneLine(path)]),
  ];
  const runtime = filters.select("runtime", "Runtime", runtimeChoices([]));
  const project = filters.select("root", "Project", projectChoices([]));
  const loadChoices = throttled(0, async () => {
    const { runtimes, projects } = await get("/call-filters");
    filters.setChoices(runtime, runtimeChoices(runtimes));
    filters.setChoices(project, projectChoices(projects));
  });
  loadChoices();

  const { since } = filters.values;
  const ages = Number(since) ? [...AGES, [since, `Since ${when(since)}`]] : AGES;
  const chip = (name) => {
    const value = filters.values[name];
    const shown = name === "until" && Number(value) ? when(value) : value;
    return value && filters.chip(name, `${name} ${value === "-" ? "unnamed" : oneLine(shown)}`);
  };
  return el(
    "div.toolbar",
    { onpointerenter: loadChoices, onfocusin: loadChoices },
    filters.searchBox("text", "Search calls"),
    filters.select("decision", "Decision", DECISIONS),
    runtime,
    project,
    filters.select("since", "Time", ages),
    LINKED.map(chip),
  );
}

function nothingYet() {
  return emptyState(
    "No activity yet",
    "Every tool call appears here as it happens. Connect a coding client, or start a thread " +
      "under Chat.",
    ...clients.map(({ name }) => `hookstead install ${name}`),
  );
}
