// A thread turn by turn, with what each hook answered.

import { callRow, eventsOf } from "./call-row.js";
import { el } from "./dom.js";
import { eventRow } from "./event-row.js";
import { noticeRow } from "./notices.js";
import { threadPage } from "./thread.js";
import { emptyState } from "./widgets.js";

const NO_TURNS = emptyState("No turns yet", "Each step of a turn appears here as it happens.");

export function timelineView(context) {
  function entry(item) {
    const { call, event } = item;
    if (event) return event.type === "notice" ? noticeRow(event) : eventRow(item);
    const isOpen = eventsOf(call, "hook.ended").length > 0;
    return callRow(context.live, call, { isOpen, isTarget: call.key === context.query.call });
  }

  function entries({ items }) {
    const turns = [...Map.groupBy(items, (item) => item.turn)];
    const all = turns.flatMap(([turn, its]) => [turn > 0 && turnHeading(turn), ...its.map(entry)]);
    return all.some(Boolean) ? all : [NO_TURNS];
  }

  return threadPage(context, { view: "threads", entries });
}

function turnHeading(turn) {
  return { key: `turn ${turn}`, draw: () => el("h2.turn", `Turn ${turn}`) };
}
