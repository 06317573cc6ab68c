// Building and updating the page. Strings only ever become text nodes, never markup.

const SVG = "http://www.w3.org/2000/svg";
const TICK_MS = 200;
const FOCUSABLE = "a[href], button, summary, input, select, textarea, [tabindex]";

/** Make an element from "tag.class.class", optional attributes and `onevent`s, and children. */
export function el(selector, ...rest) {
  return build((tag) => document.createElement(tag), selector, rest);
}

export function svg(selector, ...rest) {
  return build((tag) => document.createElementNS(SVG, tag), selector, rest);
}

function build(create, selector, children) {
  const [tag, ...classes] = selector.split(".");
  const node = create(tag);
  if (classes.length) node.classList.add(...classes);

  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value != null && value !== false) node.setAttribute(name, value === true ? "" : value);
  }
  return fill(node, children);
}

/** Replace a node's children. Falsy ones are left out, so `condition && child` works. */
export function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return node;
}

/** Set text only if it differs, so that a live region does not repeat itself. */
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

/** Call `tick` a few times a second, for as long as `node` is in the page. */
export function whileShown(node, tick) {
  const timer = setInterval(() => (node.isConnected ? tick() : clearInterval(timer)), TICK_MS);
}

/** Call `load` once, when `node` first comes into sight. */
export function whenSeen(node, load) {
  const observer = new IntersectionObserver((sightings) => {
    if (!sightings.some((each) => each.isIntersecting)) return;
    observer.disconnect();
    load();
  });
  observer.observe(node);
}

const drawn = new WeakMap();

/**
 * Make a node's children match `entries`, each a `{key, revision, draw}`.
 *
 * A child is drawn again only when its revision changes, so live updates leave focus, selections
 * and half-typed text alone.
 */
export function reconcile(parent, entries) {
  const before = drawn.get(parent) ?? new Map();
  const after = new Map();
  const focused = document.activeElement;
  let toFocus = parent.contains(focused) ? focused : null;

  for (const { key, revision, draw } of entries.filter(Boolean)) {
    const old = before.get(key);
    const node = old && old.revision === revision ? old.node : draw(old?.node);
    if (toFocus && old && node !== old.node && old.node.contains(focused)) {
      toFocus = focusables(node)[focusables(old.node).indexOf(focused)];
      // A key that was meant for another control must not press this one.
      if (toFocus?.matches("button") && toFocus.textContent !== focused.textContent) toFocus = null;
    }
    after.set(key, { revision, node });
  }
  for (const [key, { node }] of before) {
    if (after.get(key)?.node !== node) node.remove();
  }

  let next = parent.firstChild;
  for (const { node } of after.values()) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
  drawn.set(parent, after);
  if (toFocus?.isConnected && toFocus !== document.activeElement) {
    toFocus.focus({ preventScroll: true });
  }
}

function focusables(node) {
  return [node, ...node.querySelectorAll(FOCUSABLE)];
}
