// The Overview: what the hooks did in a day or a week. Each figure is a link to its calls.

import { activityLink, withQuery } from "./address.js";
import { get } from "./api.js";
import { el, reconcile } from "./dom.js";
import { count, oneLine, ruleName, when } from "./format.js";
import { Query } from "./query.js";
import { heading, tabs } from "./widgets.js";

/** Counting a week of calls is work for the daemon, so do not follow each event. */
const PACE_MS = 10_000;

export function overviewView(context) {
  const span = context.query.span === "week" ? "week" : "day";
  const overview = new Query(context, () => get("/overview", { span }), { pace: PACE_MS });
  const body = el("div");

  const entries = (data) => [{ key: "all", revision: data, draw: () => report(data) }];
  const tab = (name, label) => [label, withQuery("#/overview", { span: name }), name === span];
  const spans = tabs("Period", [tab("day", "24 hours"), tab("week", "7 days")]);
  const head = heading("Overview", "Each figure is a link to its calls.", spans);
  const update = () => reconcile(body, overview.entries(entries));
  return { title: "Overview", node: el("div", head, body), update };
}

function report(data) {
  const projectName = ({ project }) => oneLine(project);
  return el(
    "div.stack",
    el(
      "div.totals",
      total("calls", data.calls, "plain"),
      total("denied", data.denied, "bad"),
      total("asked", data.asked, "wait"),
      total("overridden", data.overridden, "change"),
      total("shadow", data.shadow, "busy"),
    ),
    chart(data.periods),
    el(
      "div.rankings",
      ranking("Stops by rule", data.stopsByRule, ruleName, "bad"),
      ranking("Stops by project", data.stopsByProject, projectName, "bad"),
      ranking("Rules that people override most", data.overriddenRules, ruleName, "change"),
      ranking("What shadow rules would have stopped", data.shadowRules, ruleName, "busy"),
    ),
  );
}

function total(name, { count, query }, tone) {
  const number = el("b", { "data-tone": count ? tone : "plain" }, count.toLocaleString());
  return el("a.card", { href: activityLink(query) }, number, " ", el("span", name));
}

function chart(periods) {
  const most = Math.max(1, ...periods.map(({ calls }) => calls.count));
  const column = ({ start, calls, stopped }) => {
    const label = `From ${when(start)}: ${count(calls.count, "call")}, ${stopped.count} stopped`;
    const bars = [bar(calls.count, most, "accent"), bar(stopped.count, most, "bad")];
    return el("a", { href: activityLink(calls.query), title: label, "aria-label": label }, bars);
  };
  const middle = periods[Math.floor(periods.length / 2)];
  const axis = [when(periods[0].start), when(middle.start), "now"];
  return el(
    "section.card.panel",
    el("h2", "Calls, with the stopped ones in red"),
    el("div.chart", periods.map(column)),
    el(
      "p.axis",
      axis.map((text) => el("span", text)),
    ),
  );
}

function ranking(title, figures, nameOf, tone) {
  const line = (figure) =>
    el(
      "a.rank",
      { href: activityLink(figure.query), "data-stop": true },
      el("span", nameOf(figure)),
      " ",
      el("b", figure.count.toLocaleString()),
      bar(figure.count, figures[0].count, tone),
    );
  const lines = figures.length ? figures.map(line) : el("p.muted", "None in this period.");
  return el("section.card.panel", { "aria-label": title }, el("h2", title), lines);
}

function bar(value, most, tone) {
  if (!value) return null;
  const node = el("i", { "data-tone": tone });
  node.style.setProperty("--share", value / most);
  return node;
}
