// The daemon's problems: a banner above every view, and a dialog that lists them in full.
//
// The banner's strip keeps its height even when empty, so that no button ever moves or is
// uncovered under the pointer. For the same reason, only the person opens or closes the list.

import { el, reconcile, setText } from "./dom.js";
import { count, visible } from "./format.js";
import { prose } from "./widgets.js";

const OUTAGE =
  "The daemon is out of reach. This page catches up by itself once it is back. " +
  "`hookstead serve` starts it.";
const NONE = "No problems reported";

const [banner, allClear, opener, dialog] = [
  "problems",
  "no-problems",
  "show-problems",
  "problem-list",
].map((id) => document.getElementById(id));

/** The problems on show, the newest first. */
let shown = [];

export function setUpProblems() {
  opener.addEventListener("click", () => {
    drawList();
    dialog.showModal();
  });
  dialog.querySelector("button").addEventListener("click", () => dialog.close());
}

export function updateProblems({ connection, status, statusError }) {
  const outage = connection === "reconnecting" && OUTAGE;
  const unknown = !outage && statusError && `The daemon's problems cannot be read. ${statusError}`;
  const current = [...new Set([outage, unknown, ...(status?.problems ?? [])])].filter(Boolean);
  shown = [
    ...current.filter((text) => !shown.includes(text)),
    ...shown.filter((text) => current.includes(text)),
  ];

  // A screen reader announces the banner whenever it is drawn, so its key is all that it says.
  const total = count(shown.length, "problem");
  const draw = () => el("p", el("strong", `${total}: `), prose(visible(shown[0])));
  reconcile(banner, [shown.length > 0 && { key: `${total} ${shown[0]}`, draw }]);
  setText(allClear, status && !shown.length ? NONE : "");
  opener.hidden = !shown.length;
  if (dialog.open) drawList();
}

function drawList() {
  setText(dialog.querySelector("h2"), shown.length ? count(shown.length, "problem") : NONE);
  reconcile(dialog.querySelector("ul"), shown.map(problemItem));
}

/** Return an entry for `reconcile`. */
export function problemItem(text) {
  return { key: text, draw: () => el("li", prose(visible(text))) };
}
