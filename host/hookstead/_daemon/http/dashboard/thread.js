// The page of one thread: its heading, paging and approvals, around the timeline or the chat.

import { threadLink } from "./address.js";
import { approvalCards } from "./approval-cards.js";
import { el, reconcile } from "./dom.js";
import { oneLine, titleOf } from "./format.js";
import { ThreadLog } from "./thread-log.js";
import { badge, button, emptyState, heading, runtimeTag, tabs } from "./widgets.js";

const NEAR_THE_END_PX = 120;
const DELETED = emptyState("This thread cannot be shown", "It has been deleted.");

/**
 * `entries(data)` gives what `reconcile` puts in the page, for a `ThreadLog`'s data. `footer` goes
 * below it.
 */
export function threadPage(context, { view, entries, footer }) {
  const { id, query } = context;
  const log = new ThreadLog(context);
  const cards = approvalCards(context, id);
  const [head, body] = [el("div"), el(`div.stack.${view}-body`)];
  const below = el("div.thread-foot", cards.node, footer);
  let drawn = null;

  function pager(side, more, jump, jumpQuery) {
    const href = threadLink(id, view, jumpQuery);
    const draw = () =>
      el(
        "div.pager",
        button(more, () => log.extend(side)),
        el("a", { href }, jump),
      );
    return log.data[side] !== null && { key: side, draw };
  }

  function draw() {
    const isMissing = log.error?.status === 404;
    const summary = !isMissing && log.data?.summary;
    const drawHead = () => threadHeading(summary, view);
    const revision = `${summary?.status} ${summary?.title}`;
    const withPagers = (data) => [
      pager("before", "Show earlier turns", "Go to the start", { at: "start" }),
      ...entries(data),
      pager("after", "Show later turns", "Go to the end"),
    ];
    reconcile(head, [summary && { key: "head", revision, draw: drawHead }]);
    reconcile(body, isMissing && log.data ? [DELETED] : log.entries(withPagers));
    below.hidden = isMissing;
    cards.update();
  }

  /** Draw, and scroll so that the reader keeps their place: a row, or the end. */
  function update() {
    const height = document.body.scrollHeight;
    const fromEnd = height - scrollY;
    const [was, now] = [drawn, log.data];
    draw();
    drawn = now;
    const growth = document.body.scrollHeight - height;
    if (!now || (was && growth <= 0)) return;

    const wasAtEnd = was?.after === null && fromEnd - innerHeight < NEAR_THE_END_PX;
    if (!was) scrollToFirstPlace(now);
    else if (now.before !== was.before) scrollTo(0, document.body.scrollHeight - fromEnd);
    else if (wasAtEnd) scrollToEnd();
  }

  function scrollToFirstPlace({ before }) {
    const target = body.querySelector("[aria-current] > summary");
    target?.focus({ preventScroll: true });
    if (target) target.scrollIntoView({ block: "center" });
    else if (!query.at && (view === "chat" || before !== null)) scrollToEnd();
  }

  return { title: "Thread", node: el("div.narrow.thread-page", head, body, below), update };
}

export function scrollToEnd() {
  scrollTo(0, document.body.scrollHeight);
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
  const tab = (name, label) => [label, threadLink(thread.id, name), name === view];
  const views = tabs("Thread", [tab("threads", "Timeline"), tab("chat", "Chat")]);
  return heading(titleOf(thread), facts, views);
}
