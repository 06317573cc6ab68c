// A row that opens to show everything about a call or an event.

import { el } from "./dom.js";
import { duration, oneLine, visible } from "./format.js";
import { badge, time, toneOf } from "./widgets.js";

/**
 * Draw a row in place of `old`. `isOpen` applies until the person opens or closes it, and `body` is
 * called when it first opens.
 */
export function row(old, { kind, at, lead, label, text, note, marks = [], ms, body, isOpen }) {
  const summary = el(
    "summary",
    { "data-stop": true, onclick: () => (node.dataset.chosen = "") },
    time(at),
    lead,
    el("span.row-label", { title: label }, visible(label)),
    el("span.row-text", el("span", oneLine(text)), note && el("small", oneLine(note))),
    el("span.row-marks", marks.map(badge), ms > 0 && el("span.took", duration(ms))),
  );
  const node = el("details.row", { "data-kind": kind, "data-tone": toneOf(marks.at(-1)) }, summary);

  const addBody = () => {
    if (node.open && !summary.nextSibling) node.append(el("div.row-body", body()));
  };
  const isChosen = old?.dataset.chosen !== undefined;
  if (isChosen) node.dataset.chosen = "";
  node.open = isChosen ? old.open : Boolean(isOpen);
  node.addEventListener("toggle", addBody);
  addBody();
  return node;
}
