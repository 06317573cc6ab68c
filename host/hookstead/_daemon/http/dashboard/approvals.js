// The calls that wait for a person.

import { post } from "./api.js";
import { el, fill, reconcile } from "./dom.js";
import { threadLink, titleOf, visible } from "./format.js";
import { clients } from "./runtimes.js";
import { alertLine, emptyState, fields, heading, prose, runtimeTag } from "./widgets.js";

export function approvalsView({ live }) {
  const list = el("div.stack");
  const head = heading("Approvals", "What runs is exactly what you see here.");
  const update = () => reconcile(list, live.approvals.length ? approvalCards(live) : [none()]);
  return { title: "Approvals", node: el("div.narrow", head, list), update };
}

function none() {
  const advice = [
    "When a plugin answers `Ask`, or a tool wants confirming, the call waits here, and the tab's " +
      "title counts it.",
    ...clients.filter(({ asks }) => asks).map(({ title }) => `${title} asks in its own window.`),
  ];
  return emptyState("Nothing is waiting", advice.join(" "));
}

/** Return entries for `reconcile`: for every thread, or for one and its sub-agents. */
export function approvalCards(live, thread) {
  return live.approvals
    .filter((each) => !thread || each.thread === thread || each.thread.startsWith(`${thread}~`))
    .map((approval) => {
      const summary = live.threads.get(approval.thread);
      const draw = (old) => card(live, approval, summary, old);
      return { key: approval.id, stamp: summary?.title, draw };
    });
}

function card(live, { id, thread, call, prompt, plugins }, summary, old) {
  // Reuse the old card's alert element: a request in flight may still write its error there.
  const problem = old?.querySelector(".alert") ?? alertLine();
  const typed = old?.querySelector("input").value;
  const label = "Reason (optional)";
  const reason = el("input", { placeholder: label, "aria-label": label, value: typed });

  const answer = (approved) => async (event) => {
    // Ignore the second click of a double click: it could land on the next card.
    if (event.detail > 1 || node.ariaBusy) return;
    node.ariaBusy = "true";
    try {
      await post(`/approvals/${encodeURIComponent(id)}`, { approved, reason: reason.value });
      // Focus goes to the next card, not to its button: a held key must approve nothing.
      (node.nextElementSibling ?? document.querySelector("h1")).focus({ preventScroll: true });
    } catch (error) {
      fill(problem, prose(error.message));
      node.ariaBusy = null;
    }
    live.refreshApprovals();
  };

  const node = el(
    "article.card.approval",
    { tabindex: -1, "data-stop": true, "aria-label": `Approval for ${call.name}` },
    el(
      "div.approval-from",
      runtimeTag(summary?.runtime),
      el("a", { href: threadLink(thread) }, summary ? titleOf(summary) : thread),
    ),
    el("h3", visible(prompt)),
    el(
      "p.muted",
      el("code", visible(call.name)),
      ` · asked by ${plugins.join(", ") || "the tool"}`,
    ),
    fields(call.args, Infinity),
    el(
      "div.actions",
      reason,
      el("button", { type: "button", onclick: answer(false) }, "Deny"),
      el("button.primary", { type: "button", onclick: answer(true) }, "Approve"),
    ),
    problem,
  );
  return node;
}
