// Notices: lines for the person from the host or a plugin. Each is shown whole, never folded.

import { threadLink, withQuery } from "./address.js";
import { get } from "./api.js";
import { el, reconcile } from "./dom.js";
import { oneLine, visible } from "./format.js";
import { problemItem } from "./problems.js";
import { Query } from "./query.js";
import { emptyState, heading, time } from "./widgets.js";

const READ_KEY = "hookstead.notices-read";
const NONE = emptyState("No notices", "What the host or a plugin has to tell you appears here.");

export function noticesView(context) {
  const { live, query } = context;
  const isStale = ({ type }) => ["notice", "session.deleted"].includes(type);
  const page = new Query(context, () => get("/notices", { before: query.before }), { isStale });
  const [problems, list, more] = [el("ul.card.problems"), el("div.card.feed"), el("div.pager")];
  const wrong = el("section", el("h2", "Problems now"), problems);

  function rows({ notices }) {
    return notices.length ? notices.map((each) => noticeRow(each, { hasSource: true })) : [NONE];
  }

  function update() {
    reconcile(problems, (live.status?.problems ?? []).map(problemItem));
    wrong.hidden = !problems.hasChildNodes();
    reconcile(list, page.entries(rows));
    const before = page.data?.next;
    const draw = () => el("a.button", { href: withQuery("#/notices", { before }) }, "Older");
    reconcile(more, [before && { key: before, draw }]);

    if (unreadNotices(live)) {
      localStorage.setItem(READ_KEY, live.notices[0].timestamp);
      live.changed();
    }
  }

  const head = heading("Notices", "What the host and the plugins have told you, in every thread.");
  const told = el("section", el("h2", "The newest first"), list);
  return { title: "Notices", node: el("div.narrow", head, wrong, told, more), update };
}

/** Count those that have come since this browser last showed the Notices view. */
export function unreadNotices(live) {
  const readAt = Number(localStorage.getItem(READ_KEY));
  return live.notices.filter(({ timestamp }) => timestamp > readAt).length;
}

/** Return an entry for `reconcile`. `hasSource` adds a link to its thread. */
export function noticeRow({ cursor, timestamp, thread, plugin, text }, { hasSource } = {}) {
  const draw = () =>
    el(
      "div.notice",
      { role: "note", tabindex: -1, "data-stop": true },
      el(
        "p.notice-head",
        time(timestamp),
        el("strong", `Notice from ${oneLine(plugin) || "hookstead"}`),
        hasSource && el("a", { href: threadLink(thread) }, "Open the thread"),
      ),
      el("p.notice-text", visible(text)),
    );
  return { key: `notice ${cursor}`, draw };
}
