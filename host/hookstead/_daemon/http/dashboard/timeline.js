// A thread turn by turn, with what each hook answered.

import { el } from "./dom.js";
import { duration } from "./format.js";
import { noticeRow } from "./notices.js";
import { row } from "./rows.js";
import { threadPage } from "./thread.js";
import { emptyState, time } from "./widgets.js";

const NO_TURNS = emptyState("No turns yet", "Each step of a turn appears here as it happens.");

export function timelineView(context) {
  return threadPage(context, { view: "threads", entries });
}

function entries(items) {
  const steps = items.filter((item) => item.type !== "session.created");
  if (!steps.length) return [NO_TURNS];

  const isWhole = steps.length < items.length;
  let turns = 0;
  let start = null;
  return steps.map((item) => {
    if (item.kind === "start") {
      start = item;
      const name = isWhole ? `Turn ${++turns}` : "Turn";
      return { key: item.key, stamp: name, draw: () => el("h2.turn", name, time(item.time)) };
    }
    if (item.kind === "notice") return noticeRow(item);
    const offset =
      start && item.time > start.time && `+${duration((item.time - start.time) * 1000)}`;
    const isOpen = item.rulings?.length > 0;
    if (item.kind === "end") start = null;
    return row(item, { isOpen, lead: () => el("span.offset", offset) });
  });
}
