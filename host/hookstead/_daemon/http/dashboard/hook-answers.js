// The answers at one hook point: each plugin's answer, reason and duration.

import { argumentDiff } from "./diff.js";
import { el } from "./dom.js";
import { count, duration, visible } from "./format.js";
import { badge, fields } from "./widgets.js";

/** Draw a `hook.ended` event. */
export function hookAnswers({ point, call, answers, silent, ms }) {
  let args = call?.args ?? {};
  const rows = answers.map((answer) => {
    const row = answerRow(answer, args);
    // Rewrites chain: each hook received the arguments that the previous hook returned.
    if (answer.answer === "rewrite" && answer.enforced) args = answer.detail.args;
    return row;
  });
  const others = silent > 0 && `${count(silent, "other hook")} had no opinion`;
  const head = el("div.hook-point-head", el("code", point), el("span", others), took(ms));
  return el("section.hook-point", head, rows);
}

/** The words for the badges of a row with these `hook.ended` events. */
export function marksOf(hookEvents) {
  const answers = hookEvents.flatMap((each) => each.answers);
  return [...new Set(answers.map((answer) => (answer.enforced ? verbOf(answer) : "not enforced")))];
}

/** The reason that matters most among these `hook.ended` events, with its plugin. */
export function mainReason(hookEvents) {
  const answers = hookEvents.flatMap((each) => each.answers);
  const main = answers.find((answer) => verbOf(answer) === "deny") ?? answers.find(reasonOf);
  return main && `${main.plugin}: ${reasonOf(main)}`;
}

/** Return an answer's badge label. A decision is labelled by its strictest field. */
function verbOf({ answer, detail }) {
  if (detail.block) return "block";
  if (detail.retry) return "retry";
  if (detail.deny) return "deny";
  return detail.approve ? "ask" : answer;
}

function reasonOf({ detail }) {
  const byCall = Object.values(detail.deny ?? detail.approve ?? {}).join("\n");
  return detail.reason ?? detail.block ?? detail.retry ?? byCall;
}

function answerRow(answer, args) {
  const { plugin, detail, enforced, ms } = answer;
  const { reason, block, retry, replaced, ...rest } = detail;
  const others = Object.fromEntries(Object.entries(rest).filter(([, value]) => value !== null));
  const why = reason ?? block ?? retry;
  return el(
    "div.answer",
    el(
      "div.answer-head",
      el("strong", plugin),
      badge(verbOf(answer)),
      !enforced && badge("not enforced"),
      took(ms),
    ),
    why && el("p.reason", visible(why)),
    replaced && el("p.reason", "Replaced the text."),
    answer.answer === "rewrite" ? argumentDiff(args, detail.args) : fields(listed(others)),
  );
}

function listed(values) {
  const asLines = (value) => (Array.isArray(value) ? value.join("\n") : value);
  return Object.fromEntries(Object.entries(values).map(([name, value]) => [name, asLines(value)]));
}

function took(ms) {
  return el("span.took", duration(ms));
}
