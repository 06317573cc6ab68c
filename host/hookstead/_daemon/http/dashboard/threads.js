// The list of threads.

import { get } from "./api.js";
import { el, reconcile } from "./dom.js";
import { count, oneLine, threadLink, titleOf } from "./format.js";
import { paced } from "./live.js";
import * as ui from "./widgets.js";

const PAGE = 100;
const MAX_SHOWN = 1000;
const STATUSES = [
  ["", "Any status"],
  ["running", "Running"],
  ["waiting", "Waiting"],
  ["idle", "Idle"],
];

const NONE = ui.emptyState(
  "No threads yet",
  "A thread is one conversation: a coding client's session, a `hookstead run`, or a chat here.",
);
const NO_MATCH = ui.emptyState("No thread matches", "The search looks in titles, ids and folders.");

export function threadsView({ live, signal }) {
  let limit = PAGE;

  const load = paced(100, async () => {
    const query = { search: search.value, runtime: runtime.value, status: status.value };
    const threads = await get("/threads", { ...query, limit });
    const blank = Object.values(query).some(Boolean) ? NO_MATCH : NONE;
    reconcile(list, threads.length ? threads.map(threadRow) : [blank]);
    more.hidden = threads.length < limit || limit === MAX_SHOWN;
  });
  const showMore = () => {
    limit += PAGE;
    load();
  };

  const search = ui.searchBox("Search threads", load);
  const runtime = ui.runtimeSelect(load);
  const status = ui.select("Status", STATUSES, load);
  const list = el("div.card");
  const more = el("button.more", { type: "button", hidden: true, onclick: showMore }, "Show older");
  live.addEventListener("threads", load, { signal });
  load();

  const start = el("a.button", { href: "#/chat" }, "New thread");
  const head = ui.heading("Threads", "The most recently active first.", start);
  const toolbar = el("div.toolbar", search, runtime, status);
  return { title: "Threads", node: el("div", head, toolbar, list, more) };
}

/** Return an entry for `reconcile` that links to a thread's timeline. */
export function threadRow(thread) {
  return linkedRow(thread, "threads");
}

export function chatRow(thread) {
  return linkedRow(thread, "chat");
}

function linkedRow(thread, view) {
  const agent = thread.id.includes("~") ? `sub-agent ${thread.agent}` : thread.agent;
  const facts = [oneLine(thread.cwd), oneLine(agent), count(thread.messages, "message")];
  const draw = () =>
    el(
      "a.thread",
      { href: threadLink(thread.id, view), "data-stop": true },
      el("span.thread-title", titleOf(thread)),
      thread.status !== "idle" && ui.badge(thread.status),
      el("span.thread-facts", ui.runtimeTag(thread.runtime), el("span", facts.join(" · "))),
      ui.time(thread.updated),
    );
  return { key: thread.id, stamp: JSON.stringify(thread), draw };
}
