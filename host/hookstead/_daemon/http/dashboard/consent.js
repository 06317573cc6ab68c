// The controls with which a person lets a call through.

import { el, whileShown } from "./dom.js";
import { asText, exact } from "./format.js";
import { button, fields, options } from "./widgets.js";

/** Ticks, not time: while a page is too busy to tick, it shows nothing new either. */
const SETTLE_TICKS = 4;
const SCOPES = [
  ["once", "Once"],
  ["session", "For this session"],
  ["always", "Always"],
];

/** Whoever may let a call through must see every character of it. */
export function wholeArguments(args) {
  const shown = Object.entries(args).map(([name, value]) => [exact(name), exact(asText(value))]);
  return fields(Object.fromEntries(shown), Infinity);
}

/** The choices of `hookstead allow`. */
export function scopeSelect() {
  return el("select", { "aria-label": "How often" }, options(SCOPES));
}

/**
 * A button that takes no click just after it has appeared, moved or been uncovered, since that
 * click was aimed at something else. A key press goes to the focus, so it always counts.
 */
export function steadyButton(label, onclick, selector) {
  let last = null;
  let stillTicks = 0;

  function isSteady() {
    const now = node.getBoundingClientRect();
    const hasMoved = last && Math.hypot(now.x - last.x, now.y - last.y) > 2;
    if (hasMoved || document.hidden || document.querySelector("dialog[open]")) stillTicks = 0;
    last = now;
    node.ariaDisabled = stillTicks < SETTLE_TICKS ? "true" : null;
    return !node.ariaDisabled;
  }

  // `detail` is 0 for a key, and 2 for the second half of a double click.
  const press = ({ detail }) => (detail === 0 || (detail === 1 && isSteady())) && onclick();
  const node = button(label, press, selector);
  node.ariaDisabled = "true";
  whileShown(node, () => {
    stillTicks++;
    isSteady();
  });
  return node;
}
