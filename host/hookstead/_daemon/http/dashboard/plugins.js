// The plugins: whether each one loaded, where it hooks in, and how fast it answers.

import { get } from "./api.js";
import { el, reconcile } from "./dom.js";
import { oneLine, visible } from "./format.js";
import { paced } from "./live.js";
import { latencyPlot } from "./plots.js";
import { badge, block, emptyState, heading, prose } from "./widgets.js";

const NO_HOOKS = emptyState(
  "No plugin has a hook yet",
  "Switch on the guard with a `[plugins.guard]` table in config.toml, or write your own.",
  "hookstead new my-rule",
);

export function pluginsView({ live, signal }) {
  const [cards, rest] = [el("div.grid"), el("div.stack")];

  const load = paced(500, async () => {
    try {
      show(await get("/plugins", { cwd: live.folder }));
    } catch (error) {
      if (error.status === 429) throw error; // It is soon tried again.
      // The last list would claim protection that may be gone.
      reconcile(cards, [emptyState("The plugins cannot be listed", visible(error.message))]);
      reconcile(rest, []);
    }
  });

  function show(plugins) {
    const having = (status) => plugins.filter((each) => each.status === status && !each.error);
    const featured = [...plugins.filter((each) => each.error), ...having("active").filter(governs)];
    const quiet = having("active").filter((plugin) => !governs(plugin));

    reconcile(cards, featured.length ? featured.map(card) : [NO_HOOKS]);
    reconcile(rest, [
      group("Active, with no hooks", "These bring models, tools or agents.", quiet),
      group(
        "Inactive",
        "A `[plugins.NAME]` table in config.toml switches one on.",
        having("inactive"),
      ),
    ]);
  }

  // A project has plugins and settings of its own, so no one list holds for every session.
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

  const about = "What the daemon enforces in a folder. Hook times are those since it started.";
  const node = el("div", heading("Plugins", about, folder), el("div.stack", cards, rest));
  return { title: "Plugins", node, update };
}

function governs({ hooks, offers }) {
  return hooks.length > 0 || offers.includes("masks");
}

function folderOption(cwd) {
  const draw = () => el("option", { value: cwd }, oneLine(cwd) || "The daemon's own folder");
  return { key: cwd, draw };
}

function card(plugin, at) {
  const { name, version, status, mode, hooks, offers, error, latencyMs } = plugin;
  const draw = () =>
    el(
      "article.card.plugin",
      { tabindex: -1, "data-stop": true, "data-status": status, "aria-label": name },
      el(
        "header",
        el("h2", name),
        el("span.muted", version),
        mode === "shadow" && badge("shadow"),
        badge(status),
      ),
      hooks.length > 0 &&
        el(
          "p.chips",
          hooks.map((point) => el("code", point)),
        ),
      offers.length > 0 && el("p.muted", `Registers ${offers.join(", ").replaceAll("_", " ")}.`),
      error ? block(error) : hooks.length > 0 && times(latencyMs),
    );
  // An untrusted project's plugin can have the name of one that is in force.
  return { key: `${at} ${name}`, stamp: JSON.stringify(plugin), draw };
}

function times(latencyMs) {
  return latencyMs.length ? latencyPlot(latencyMs) : el("p.muted", "Not called yet.");
}

function group(title, advice, plugins) {
  const chip = ({ name }) => el("code", name);
  const draw = () =>
    el(
      "section.group",
      el("h2", title),
      el("p.muted", prose(advice)),
      el("p.chips", plugins.map(chip)),
    );
  return plugins.length > 0 && { key: title, stamp: JSON.stringify(plugins), draw };
}
