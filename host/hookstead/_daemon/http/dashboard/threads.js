// The list of threads. A search also finds calls, each with a link to its place in its thread.

import { activityLink, threadLink, withQuery } from "./address.js";
import { get } from "./api.js";
import { el, reconcile } from "./dom.js";
import { Filters } from "./filters.js";
import { count, gist, oneLine, titleOf } from "./format.js";
import { Query } from "./query.js";
import { runtimeNames, runtimeTitle } from "./runtimes.js";
import { badge, emptyState, heading, runtimeTag, time } from "./widgets.js";

const PAGE = 100;
const CALLS_SHOWN = 20;
const STATUSES = [
  ["", "Any status"],
  ["running", "Running"],
  ["waiting", "Waiting"],
  ["idle", "Idle"],
];

const NONE = emptyState(
  "No threads yet",
  "A thread is one conversation: a coding client's session, a `hookstead run`, or a chat here.",
);
const NO_MATCH = emptyState("Nothing matches", "The search looks in titles, folders and calls.");

export function threadsView(context) {
  const { search, runtime, status } = context.query;
  let offset = Number(context.query.offset) || 0;
  const filters = new Filters({ search, runtime, status }, () => {
    offset = 0;
    threads.refresh();
    calls.refresh();
  });

  const threads = new Query(context, () =>
    get("/threads", { ...filters.values, offset, limit: PAGE + 1 }),
  );
  // A search of every call is too much work to repeat for each event.
  const calls = new Query(context, () => findCalls(filters.values), { isStale: () => false });

  function rows(found) {
    if (found.length) return found.slice(0, PAGE).map((thread) => threadRow(thread));
    return [!calls.data?.length && (filters.isNarrowed ? NO_MATCH : NONE)];
  }

  function update() {
    reconcile(list, threads.entries(rows));
    reconcile(
      callList,
      calls.entries((found) => found.map(foundCall)),
    );
    callSection.hidden = !callList.hasChildNodes();
    allCalls.href = activityLink({ text: filters.values.search, runtime: filters.values.runtime });

    const pageAt = (offset) => withQuery("#/threads", { ...filters.values, offset });
    [newer.href, newer.hidden] = [pageAt(Math.max(0, offset - PAGE)), !offset];
    [older.href, older.hidden] = [pageAt(offset + PAGE), !(threads.data?.length > PAGE)];
  }

  const runtimes = runtimeNames().map((name) => [name, runtimeTitle(name)]);
  const toolbar = el(
    "div.toolbar",
    filters.searchBox("search", "Search threads"),
    filters.select("runtime", "Runtime", [["", "All runtimes"], ...runtimes]),
    filters.select("status", "Status", STATUSES),
  );
  const [list, callList] = [el("div.card"), el("div.card")];
  const [newer, older, allCalls] = [
    el("a.button", "Newer"),
    el("a.button", "Older"),
    el("a", "See all"),
  ];
  const callSection = el("section", el("h2", "Calls that match · ", allCalls), callList);
  const start = context.live.may("admin") && el("a.button", { href: "#/chat" }, "New thread");
  const head = heading("Threads", "The most recently active first.", start);
  const node = el("div", head, toolbar, list, el("div.pager", newer, older), callSection);
  return { title: "Threads", node, update };
}

async function findCalls({ search, runtime }) {
  if (!search?.trim()) return [];
  return (await get("/calls", { text: search, runtime, limit: CALLS_SHOWN })).calls;
}

/** Return an entry for `reconcile` that links to a thread's timeline or chat. */
export function threadRow(thread, view) {
  const agent = thread.id.includes("~") ? `sub-agent ${thread.agent}` : thread.agent;
  const draw = () =>
    linkedRow(threadLink(thread.id, view), {
      title: titleOf(thread),
      mark: thread.status !== "idle" && thread.status,
      runtime: thread.runtime,
      facts: [thread.cwd, agent, count(thread.messages, "message")],
      at: thread.updated,
    });
  return { key: thread.id, revision: JSON.stringify(thread), draw };
}

function foundCall(call) {
  const draw = () =>
    linkedRow(threadLink(call.thread, "threads", { call: call.key }), {
      title: el("code", oneLine(gist(call.args))),
      mark: call.decision !== "allow" && call.decision,
      runtime: call.runtime,
      facts: [call.cwd, call.name],
      at: call.time,
    });
  return { key: call.key, revision: call.decision, draw };
}

function linkedRow(href, { title, mark, runtime, facts, at }) {
  return el(
    "a.thread",
    { href, "data-stop": true },
    el("span.thread-title", title),
    mark && badge(mark),
    el("span.thread-facts", runtimeTag(runtime), el("span", facts.map(oneLine).join(" · "))),
    time(at),
  );
}
