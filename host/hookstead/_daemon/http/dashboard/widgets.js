// The small parts that every view is made of.

import { threadLink } from "./address.js";
import { get, threadPath } from "./api.js";
import { el, fill, setText } from "./dom.js";
import { asText, count, titleOf, visible, when } from "./format.js";
import { runtimeColour, runtimeTitle } from "./runtimes.js";

const SHOWN_CHARACTERS = 4000;

const TONES = new Map(
  Object.entries({
    good: ["success", "completed", "active", "allow", "approved"],
    bad: ["denied", "deny", "blocked", "block", "error", "failed", "failing", "failure"],
    wait: [
      "waiting",
      "ask",
      "asked",
      "asked in the client",
      "retry",
      "uncertain",
      "stale",
      "untrusted",
    ],
    change: ["rewrite", "rewritten", "amend", "amended", "patch", "shadow", "overridden"],
    busy: ["running"],
  }).flatMap(([tone, words]) => words.map((word) => [word, tone])),
);

export function toneOf(word) {
  return TONES.get(word) ?? "plain";
}

export function badge(word) {
  return el("span.badge", { "data-tone": toneOf(word) }, word);
}

export function runtimeTag(runtime) {
  const tag = el("span.runtime", { title: runtime }, runtimeTitle(runtime));
  tag.style.setProperty("--dot", runtimeColour(runtime));
  return tag;
}

/** A link to a thread, which takes the thread's title once that is known. */
export function threadAnchor(id, query) {
  const link = el("a", { href: threadLink(id, "threads", query) }, "Open the thread");
  const setTitle = (thread) => thread.title && setText(link, titleOf(thread));
  get(threadPath(id)).then(setTitle, () => {}); // The link works without a title.
  return link;
}

export function time(seconds) {
  const date = new Date(seconds * 1000);
  return el("time", { datetime: date.toISOString(), title: date.toLocaleString() }, when(seconds));
}

/** After midnight, the times that are on the page need their day. */
export function updateTimes() {
  for (const node of document.querySelectorAll("time"))
    setText(node, when(Date.parse(node.dateTime) / 1000));
}

/** Render text, with each span in backticks as a `<code>` element. */
export function prose(text) {
  return text.split(/`([^`\n]+)`/).map((part, index) => (index % 2 ? el("code", part) : part));
}

/** Verbatim text. A long one is cut until the reader asks for the rest. */
export function block(text, limit = SHOWN_CHARACTERS) {
  const shown = el("pre", visible(text.slice(0, limit)));
  if (text.length <= limit) return shown;
  const showAll = () => {
    shown.textContent = visible(text);
    shown.tabIndex = -1;
    shown.focus({ preventScroll: true });
  };
  const label = `Show ${count(text.length - limit, "more character")}`;
  shown.append("… ", el("button.link", { type: "button", onclick: showAll }, label));
  return shown;
}

export function fields(values, limit) {
  const pairs = Object.entries(values);
  const draw = ([name, value]) => [el("dt", visible(name)), el("dd", block(asText(value), limit))];
  return pairs.length > 0 && el("dl.fields", pairs.map(draw));
}

export function heading(title, subtitle, ...extras) {
  const words = el("div", el("h1", { tabindex: -1 }, title), el("p.muted", subtitle));
  return el("header.page-head", words, extras);
}

/** Links between the forms of one page, each given as `[text, href, isCurrent]`. */
export function tabs(label, links) {
  const tab = ([text, href, isCurrent]) =>
    el("a", { href, "aria-current": isCurrent && "page" }, text);
  return el("nav.tabs", { "aria-label": label }, links.map(tab));
}

/** Return an entry for `reconcile`: the placeholder for an empty list. */
export function emptyState(title, advice, ...commands) {
  const lines = commands.length > 0 && el("pre", commands.join("\n"));
  const draw = () => el("div.empty", el("h2", title), el("p", prose(advice)), lines);
  return { key: `empty ${title}`, revision: advice, draw };
}

export function options(pairs) {
  return pairs.map(([value, text]) => el("option", { value }, text));
}

export function button(label, onclick, selector = "button") {
  return el(selector, { type: "button", onclick }, label);
}

/** A line for an error message, which screen readers announce. */
export function alertLine() {
  return el("p.alert", { role: "alert" });
}

/** Run one `action` at a time for the `alert` line's parent, and show its error in that line. */
export async function attempt(alert, action) {
  const owner = alert.parentElement;
  if (owner.ariaBusy) return;
  owner.ariaBusy = "true";
  fill(alert);
  try {
    await action();
  } catch (error) {
    fill(alert, prose(visible(error.message)));
  }
  owner.ariaBusy = null;
}
