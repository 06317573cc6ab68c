// A log item as a row that opens to show everything about it.

import { el } from "./dom.js";
import { count, duration, gist, oneLine, visible } from "./format.js";
import { ASKED_IN_CLIENT } from "./log.js";
import { reasonOf, ruling, verbOf } from "./rulings.js";
import { badge, block, fields, time, toneOf } from "./widgets.js";

const ROLES = { user: "prompt", assistant: "reply", system: "system" };
const PAST = new Map([
  ["rewrite", "rewritten"],
  ["amend", "amended"],
  ["ask", "asked"],
  ["failure", "failure"],
]);

/** The words on an item's badges, which are also what the filters look for. */
export function marksOf(item) {
  const answers = answersOf(item);
  const verbs = answers.filter((answer) => answer.enforced).map(verbOf);
  const marks = [
    ...(item.kind === "call" ? verbs.map((verb) => PAST.get(verb)) : verbs),
    answers.some((answer) => !answer.enforced) && "not enforced",
    item.allowance && "overridden",
    item.status !== "success" && (item.status ?? item.ending?.status),
  ];
  const isImplied = (mark) =>
    mark === "asked" && ["waiting", ASKED_IN_CLIENT].includes(item.status);
  return [...new Set(marks)].filter((mark) => mark && !isImplied(mark));
}

/**
 * Return an entry for `reconcile`. `isOpen` applies until the user opens or closes the row.
 * `lead` and `footer` draw the view's own additions, and `stamp` must change when they do.
 */
export function row(item, { isOpen = false, lead, footer, stamp = "" } = {}) {
  const draw = (old) => {
    const { label, text, note } = headline(item);
    const marks = marksOf(item);
    const summary = el(
      "summary",
      { "data-stop": true, onclick: () => (node.dataset.chosen = "") },
      time(item.time),
      lead?.(),
      el("span.row-label", { title: label }, oneLine(label)),
      el("span.row-text", el("span", oneLine(text)), note && el("small", oneLine(note))),
      el("span.row-marks", marks.map(badge), item.ms > 0 && el("span.took", duration(item.ms))),
    );
    const tone = toneOf(marks.at(-1));
    const node = el("details.row", { "data-kind": item.kind, "data-tone": tone }, summary);

    const addBody = () => {
      if (node.open && !summary.nextSibling)
        node.append(el("div.row-body", body(item), footer?.()));
    };
    const isChosen = old?.dataset.chosen !== undefined;
    if (isChosen) node.dataset.chosen = "";
    node.open = isChosen ? old.open : isOpen;
    node.addEventListener("toggle", addBody);
    addBody();
    return node;
  };
  return { key: item.key, stamp: `${item.stamp} ${stamp}`, draw };
}

function answersOf(item) {
  return item.rulings?.flatMap((each) => each.answers) ?? [];
}

function headline(item) {
  const answers = answersOf(item);
  const objector = answers.find((answer) => verbOf(answer) === "deny") ?? answers.find(reasonOf);
  const note = objector && `${objector.plugin}: ${reasonOf(objector)}`;
  switch (item.kind) {
    case "call":
      return { label: item.name, text: gist(item.args), note };
    case "message":
      return { label: ROLES[item.role], text: item.text };
    case "hooks": {
      const plugins = [...new Set(answers.map((answer) => answer.plugin))].join(", ");
      return { label: "hook", text: `${item.rulings[0].point} · ${plugins}`, note };
    }
    case "end": {
      const { status, text } = item.ending;
      return { label: "turn", text: status === "completed" ? totals(item.ending) : text };
    }
    default:
      return item;
  }
}

function body(item) {
  switch (item.kind) {
    case "call":
      return callBody(item);
    case "hooks":
      return item.rulings.map(ruling);
    case "end":
      return [item.ending.text && block(item.ending.text), tallies(item.ending.hooks)];
    default:
      return block(item.text || "No data.");
  }
}

function callBody({ args, rulings, question, reply, asked, allowance, result }) {
  const [before, after] = [true, false].map((isBefore) =>
    rulings.filter((each) => each.point.endsWith(".before") === isBefore).map(ruling),
  );
  const answered =
    reply && `${reply.approved ? "Approved" : "Denied"} by ${reply.by}. ${reply.reason}`;
  return [
    before,
    (question || reply) && el("p.reason", answered || `Waits for approval: ${question.prompt}`),
    allowance && el("p.reason", `Let through by ${allowance.by}'s allowance (${allowance.scope}).`),
    asked && el("p.reason", `The client asked its own user: ${visible(asked.prompt)}`),
    after,
    el("div.facts", fields(args), result && fields({ result })),
  ];
}

function totals({ usage, hooks }) {
  const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
  const points = Object.values(hooks);
  const calls = sum(points.map((point) => point.calls));
  const tokens = (usage.inputTokens ?? 0) + (usage.outputTokens ?? 0);
  const parts = [
    calls && `${count(calls, "hook call")} in ${duration(sum(points.map((point) => point.ms)))}`,
    tokens && count(tokens, "token"),
  ];
  return parts.filter(Boolean).join(" · ") || "Finished";
}

function tallies(hooks) {
  const tally = ([point, { calls, ms }]) => [point, `${count(calls, "call")} in ${duration(ms)}`];
  return fields(Object.fromEntries(Object.entries(hooks).map(tally)));
}
