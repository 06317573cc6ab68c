// A notice: a line for the person from the host or a plugin. It is shown whole, never folded.

import { el } from "./dom.js";
import { oneLine, visible } from "./format.js";
import { time } from "./widgets.js";

/** Return an entry for `reconcile`. `source` draws the view's own additions, as of `stamp`. */
export function noticeRow(item, { source, stamp } = {}) {
  const draw = () =>
    el(
      "div.notice",
      { role: "note", tabindex: -1, "data-stop": true },
      el(
        "p.notice-head",
        time(item.time),
        el("strong", `Notice from ${oneLine(item.plugin) || "hookstead"}`),
        source?.(),
      ),
      el("p.notice-text", visible(item.text)),
    );
  return { key: item.key, stamp, draw };
}
