// The page of one thread: its heading and its live log, for the timeline or the chat to draw.

import { get, threadPath } from "./api.js";
import { approvalCards } from "./approvals.js";
import { el, reconcile } from "./dom.js";
import { oneLine, threadLink, titleOf } from "./format.js";
import { follow, paced } from "./live.js";
import { Log } from "./log.js";
import { badge, emptyState, heading, runtimeTag } from "./widgets.js";

/** `entries(items)` gives what `reconcile` puts in the page, and `footer` goes below it. */
export function threadPage({ live, signal, id }, { view, entries, footer, onSummary }) {
  let log, following, summary, refusal, isLoaded;

  const loadSummary = paced(200, async () => {
    summary = await get(threadPath(id));
    onSummary?.(summary);
    live.changed();
  });

  function load(fromStart) {
    following?.abort();
    [log, following, isLoaded] = [new Log(), new AbortController(), false];
    follow({
      thread: id,
      fromStart,
      signal: AbortSignal.any([signal, following.signal]),
      onEvent(event) {
        log.add(event);
        if (event.type === "session.deleted") refusal = "It has been deleted.";
        else if (/^(session|server)\./.test(event.type)) loadSummary();
        live.changed();
      },
      onStatus(status, reason) {
        isLoaded ||= status === "open";
        refusal ??= reason?.message;
        live.changed();
      },
    });
  }

  function earlier(items) {
    if (!items.length || items[0].type === "session.created") return null;
    const draw = () =>
      log.isCut
        ? el("p.muted", "This thread is long, so only its latest part is shown.")
        : el("button.more", { type: "button", onclick: () => load(true) }, "Show earlier turns");
    return { key: "earlier", stamp: log.isCut, draw };
  }

  function update() {
    const { items } = log;
    const { title, status } = summary ?? {};
    const drawHead = () => threadHeading(summary, view);
    const gone = refusal && emptyState("This thread cannot be shown", refusal);
    reconcile(head, [summary && { key: "head", stamp: `${status} ${title}`, draw: drawHead }]);
    reconcile(body, gone ? [gone] : isLoaded ? [earlier(items), ...entries(items)] : []);
    reconcile(waiting, approvalCards(live, id));
  }

  const [head, body, waiting] = [el("div"), el(`div.stack.${view}-body`), el("div.stack")];
  load(false);
  return {
    title: "Thread",
    node: el("div.narrow.thread-page", head, body, waiting, footer),
    update,
  };
}

function threadHeading(thread, view) {
  const parent = thread.id.split("~").slice(0, -1).join("~");
  const facts = [
    runtimeTag(thread.runtime),
    ` · ${oneLine(thread.agent)} · ${oneLine(thread.cwd)} `,
    parent && el("a", { href: threadLink(parent) }, "Parent thread"),
    " ",
    badge(thread.status),
  ];
  const tab = (name, label) =>
    el("a", { href: threadLink(thread.id, name), "aria-current": name === view && "page" }, label);
  const tabs = el(
    "nav.tabs",
    { "aria-label": "Thread" },
    tab("threads", "Timeline"),
    tab("chat", "Chat"),
  );
  return heading(titleOf(thread), facts, tabs);
}
