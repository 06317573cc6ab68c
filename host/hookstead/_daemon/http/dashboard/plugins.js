// The plugins: how each one is doing, where it hooks in, and how fast it answers there.

import { get } from "./api.js";
import { el, reconcile } from "./dom.js";
import { count, duration, oneLine, visible } from "./format.js";
import { throttled } from "./live.js";
import { latencyPlot, quantiles } from "./plots.js";
import { badge, block, emptyState, heading, prose } from "./widgets.js";

const NO_HOOKS = emptyState(
  "No plugin has a hook yet",
  "Switch on the guard with a `[plugins.guard]` table in config.toml, or write your own.",
  "hookstead new my-rule",
);

export function pluginsView({ live, signal }) {
  const [cards, rest] = [el("div.grid"), el("div.stack")];

  const load = throttled(500, async () => {
    try {
      show(await get("/plugin-reports", { cwd: live.folder }));
    } catch (error) {
      if (error.status === 429) throw error; // It is soon tried again.
      // The last list would claim protection that may be gone.
      reconcile(cards, [emptyState("The plugins cannot be listed", visible(error.message))]);
      reconcile(rest, []);
    }
  });

  function show(plugins) {
    const troubled = plugins.filter((each) => each.problem);
    const active = plugins.filter((each) => each.state === "active");
    const featured = [...troubled, ...active.filter(governs)];
    const quiet = active.filter((each) => !governs(each));
    const inactive = plugins.filter((each) => each.state === "inactive");

    reconcile(cards, featured.length ? featured.map(card) : [NO_HOOKS]);
    reconcile(rest, [
      group("Active, with no hooks", "These bring models, tools or agents.", quiet),
      group("Inactive", "A `[plugins.NAME]` table in config.toml switches one on.", inactive),
    ]);
  }

  const folder = el("select.folder", { "aria-label": "Folder", onchange: choose });
  function choose() {
    live.folder = folder.value;
    load();
    live.refresh();
  }
  function update() {
    const used = [...live.threads.values()].map((thread) => thread.cwd);
    reconcile(folder, [...new Set(["", live.folder, ...used])].sort().map(folderOption));
  }

  signal.addEventListener("abort", () => (live.folder = ""));
  live.addEventListener("status", load, { signal });
  load();

  const about = "What is enforced, with the times of the latest calls at each hook point.";
  const node = el("div", heading("Plugins", about, folder), el("div.stack", cards, rest));
  return { title: "Plugins", node, update };
}

function governs({ points, offers }) {
  return points.length > 0 || offers.includes("masks");
}

function folderOption(cwd) {
  const draw = () => el("option", { value: cwd }, oneLine(cwd) || "All projects");
  return { key: cwd, draw };
}

function card(plugin, at) {
  const { name, version, project, state, problem, mode, offers, points } = plugin;
  const draw = () =>
    el(
      "article.card.plugin",
      { tabindex: -1, "data-stop": true, "data-status": state, "aria-label": name },
      el(
        "header",
        el("h2", name),
        el("span.muted", version),
        mode === "shadow" && badge("shadow"),
        badge(state),
      ),
      project && el("p.muted", `In ${oneLine(project)}`),
      problem && block(problem),
      offers.length > 0 && el("p.muted", `Registers ${offers.join(", ").replaceAll("_", " ")}.`),
      points.length > 0 && [pointTable(points), state !== "failed" && slowestPlot(points)],
    );
  // Plugins of several projects can have one name.
  return { key: `${at} ${name}`, revision: JSON.stringify(plugin), draw };
}

function pointTable(points) {
  const head = ["Point", "Calls", "Median", "p95"].map((name) => el("th", { scope: "col" }, name));
  return el("table.points", el("thead", el("tr", head)), el("tbody", points.map(pointRow)));
}

function pointRow({ point, latencyMs, failures }) {
  const [median, p95] = latencyMs.length ? quantiles(latencyMs).map(duration) : ["–", "–"];
  return el(
    "tr",
    el("th", { scope: "row" }, el("code", point)),
    el("td", String(latencyMs.length), failures > 0 && el("span.failures", ` ${failures} failed`)),
    el("td", median),
    el("td", p95),
  );
}

function slowestPlot(points) {
  const median = ({ latencyMs }) => quantiles(latencyMs)[0];
  const called = points.filter(({ latencyMs }) => latencyMs.length);
  if (!called.length) return el("p.muted", "Not called yet.");
  const [{ point, latencyMs }] = called.sort((a, b) => median(b) - median(a));
  const caption = `The last ${count(latencyMs.length, "call")} at ${point}`;
  return el("div.latency", latencyPlot(latencyMs), el("p.muted", caption));
}

function group(title, advice, plugins) {
  const chip = ({ name, project }) => el("code", project ? `${name} in ${oneLine(project)}` : name);
  const draw = () =>
    el(
      "section.group",
      el("h2", title),
      el("p.muted", prose(advice)),
      el("p.chips", plugins.map(chip)),
    );
  return plugins.length > 0 && { key: title, revision: JSON.stringify(plugins), draw };
}
