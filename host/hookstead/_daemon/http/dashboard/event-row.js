// A stored event that is not part of a call, as a row.

import { asText, count, duration } from "./format.js";
import { hookAnswers, mainReason, marksOf } from "./hook-answers.js";
import { images } from "./images.js";
import { row } from "./rows.js";
import { block, fields } from "./widgets.js";

const ROLES = { user: "prompt", assistant: "reply", system: "system" };

/** By type, what an event's row says. Other events repeat one of these, and have no row. */
const ROWS = new Map([
  ["message.updated", message],
  ["hook.ended", hooks],
  ["turn.ended", turnEnd],
  ["model.retrying", (event) => note("model", retryText(event), "retry")],
  ["session.moved", (event) => note("folder", event.cwd)],
  ["session.compacted", (event) => note("summary", event.summary)],
  ["session.updated", (event) => note("state", asText(event.state))],
  ["session.error", (event) => note("error", event.error, "failed")],
  ["command.executed", (event) => note("command", `/${event.name} ${event.arguments}`)],
  ["effect.updated", (event) => note("effect", `${event.name} ${event.error ?? ""}`, event.status)],
  ["event", (event) => note(event.eventType, event.data === null ? "" : asText(event.data))],
  ["client.event", (event) => note(event.name, asText(event.payload))],
]);

/** Return an entry for `reconcile`, or nothing. */
export function eventRow({ key, event }) {
  const parts = ROWS.get(event.type)?.(event);
  return parts && { key, draw: (old) => row(old, { at: event.timestamp, ...parts }) };
}

/** Whether a message has anything for a person to see. */
export function isShown({ role, silent, content, images }) {
  return role in ROLES && !silent && Boolean(content.trim() || images?.length);
}

export function retryText({ model, reason, seconds }) {
  return `${model} is tried again after ${duration(seconds * 1000)}. ${reason}`;
}

function note(label, text, ...marks) {
  return { kind: "note", label, text, marks, body: () => block(text || "No data.") };
}

function message({ thread, message }) {
  if (!isShown(message)) return null;
  const { role, content } = message;
  const text = content.trim() || count(message.images.length, "image");
  const body = () => [content && block(content), images(thread, message)];
  return { kind: "message", label: ROLES[role], text, body };
}

function hooks(event) {
  const plugins = [...new Set(event.answers.map((answer) => answer.plugin))].join(", ");
  return {
    kind: "hooks",
    label: "hook",
    text: `${event.point} · ${plugins}`,
    note: mainReason([event]),
    marks: marksOf([event]),
    body: () => hookAnswers(event),
    isOpen: true,
  };
}

function turnEnd({ status, text, usage, hooks }) {
  if (status === "waiting") return null;
  const tally = ([point, { calls, ms }]) => [point, `${count(calls, "call")} in ${duration(ms)}`];
  return {
    kind: "end",
    label: "turn",
    text: status === "completed" ? totals(usage, Object.values(hooks)) : text,
    marks: [status],
    body: () => [text && block(text), fields(Object.fromEntries(Object.entries(hooks).map(tally)))],
  };
}

function totals(usage, points) {
  const sum = (name) => points.reduce((total, point) => total + point[name], 0);
  const tokens = (usage.inputTokens ?? 0) + (usage.outputTokens ?? 0);
  const parts = [
    sum("calls") && `${count(sum("calls"), "hook call")} in ${duration(sum("ms"))}`,
    tokens && count(tokens, "token"),
  ];
  return parts.filter(Boolean).join(" · ") || "Finished";
}
