// The small parts that every view is made of.

import { el } from "./dom.js";
import { asText, count, visible, when } from "./format.js";
import { ASKED_IN_CLIENT } from "./log.js";
import { runtimeColour, runtimeTitle, runtimes } from "./runtimes.js";

const SHOWN_CHARACTERS = 4000;

const TONES = new Map(
  Object.entries({
    good: ["success", "completed", "active", "allow", "approved"],
    bad: ["denied", "deny", "blocked", "block", "error", "failed", "failure"],
    wait: ["waiting", "ask", "asked", ASKED_IN_CLIENT, "retry", "uncertain"],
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
  const tag = el("span.runtime", { title: runtime }, runtimeTitle(runtime) ?? "…");
  if (runtime) tag.style.setProperty("--dot", runtimeColour(runtime));
  return tag;
}

export function time(seconds) {
  const date = new Date(seconds * 1000);
  return el("time", { datetime: date.toISOString(), title: date.toLocaleString() }, when(seconds));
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

/** Return an entry for `reconcile`: the placeholder for an empty list. */
export function emptyState(title, advice, ...commands) {
  const lines = commands.length > 0 && el("pre", commands.join("\n"));
  const draw = () => el("div.empty", el("h2", title), el("p", prose(advice)), lines);
  return { key: `empty ${title}`, stamp: advice, draw };
}

export function searchBox(label, oninput) {
  const attributes = { type: "search", placeholder: label, "aria-label": label, oninput };
  return el("input.search", { ...attributes, "aria-keyshortcuts": "/" });
}

export function select(label, options, onchange) {
  const choices = options.map(([value, text]) => el("option", { value }, text));
  return el("select", { "aria-label": label, onchange }, choices);
}

export function runtimeSelect(onchange) {
  const options = runtimes().map(({ name, title }) => [name, title]);
  return select("Runtime", [["", "All runtimes"], ...options], onchange);
}

/** A line for an error message, which screen readers announce. */
export function alertLine() {
  return el("p.alert", { role: "alert" });
}
