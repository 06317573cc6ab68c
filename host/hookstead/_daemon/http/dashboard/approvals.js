// The Approvals view: the calls that wait for a person, and those that a person has allowed.

import { get, remove } from "./api.js";
import { approvalCards } from "./approval-cards.js";
import { el, reconcile } from "./dom.js";
import { oneLine, visible, when } from "./format.js";
import { Query } from "./query.js";
import { clients } from "./runtimes.js";
import { alertLine, attempt, badge, button, emptyState, heading } from "./widgets.js";

export function approvalsView(context) {
  const { live } = context;
  const cards = approvalCards(context);
  const isStale = ({ type }) => ["allowance.given", "tool.allowed"].includes(type);
  const allowances = new Query(context, () => get("/allowances"), { isStale });
  const [allClear, list] = [el("div"), el("div.card")];
  const allowed = el("section", el("h2", "Allowed without asking"), list);

  function update() {
    cards.update();
    reconcile(allClear, [!live.approvals.length && nothingWaits()]);
    const draw = (allowance) => allowanceRow(live, allowance, allowances.refresh);
    reconcile(
      list,
      allowances.entries((all) => all.map(draw)),
    );
    allowed.hidden = !list.hasChildNodes();
  }

  const head = heading("Approvals", "What runs is exactly what you see here.");
  const node = el("div.narrow", head, cards.node, allClear, allowed);
  return { title: "Approvals", node, update };
}

function nothingWaits() {
  const advice = [
    "When a plugin answers `Ask`, or a tool wants confirming, the call waits here, and the tab's " +
      "title counts it.",
    ...clients.filter(({ asks }) => asks).map(({ title }) => `${title} asks in its own window.`),
  ];
  return emptyState("Nothing is waiting", advice.join(" "));
}

function allowanceRow(live, { id, scope, by, expires, summary, project }, onRevoked) {
  const draw = () => {
    const problem = alertLine();
    const revoke = () =>
      attempt(problem, () => remove(`/allowances/${encodeURIComponent(id)}`).then(onRevoked));
    const facts = [visible(project), `by ${oneLine(by)}`, expires && `until ${when(expires)}`];
    return el(
      "div.allowance",
      el("div", el("code", visible(summary)), el("p.muted", facts.filter(Boolean).join(" · "))),
      badge(scope),
      live.may("approve") && button("Revoke", revoke),
      problem,
    );
  };
  return { key: id, revision: scope, draw };
}
