// The controls with which a person lets a call through.

import { el, whileShown } from "./dom.js";
import { button, options } from "./widgets.js";

const SETTLE_MS = 800;
const SCOPES = [
  ["once", "Once"],
  ["session", "For this session"],
  ["always", "Always"],
];

/** The choices of `hookstead allow`. */
export function scopeSelect() {
  return el("select", { "aria-label": "How often" }, options(SCOPES));
}

/**
 * A button that takes no click just after it has appeared or the page has moved it, since that
 * click was aimed at something else. A key press goes to the focus, so it always counts.
 */
export function steadyButton(label, onclick, selector) {
  let last = null;
  let movedAt = performance.now();

  function isSteady() {
    const now = placeOf(node);
    if (last && hasMoved(last, now)) movedAt = performance.now();
    last = now;
    node.ariaDisabled = performance.now() - movedAt < SETTLE_MS ? "true" : null;
    return !node.ariaDisabled;
  }

  const node = button(label, (event) => (event.detail === 0 || isSteady()) && onclick(), selector);
  node.ariaDisabled = "true";
  whileShown(node, isSteady);
  return node;
}

function placeOf(node) {
  const { x, y } = node.getBoundingClientRect();
  return { x, y, pageY: y + scrollY, pageHeight: document.body.scrollHeight };
}

/** Scrolling by hand does not count: it changes the place on the screen, and nothing else. */
function hasMoved(before, now) {
  const differs = (name) => Math.abs(before[name] - now[name]) > 2;
  return differs("x") || (differs("y") && (differs("pageY") || differs("pageHeight")));
}
