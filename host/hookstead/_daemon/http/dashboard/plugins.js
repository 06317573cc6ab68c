// The plugins: whether each one loaded, where it hooks in, and how fast it answers.

import { get } from "./api.js";
import { el, reconcile } from "./dom.js";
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
    const plugins = await get("/plugins");
    const failed = plugins.filter((plugin) => plugin.status === "failed");
    const [active, inactive] = ["active", "inactive"].map((status) =>
      plugins.filter((plugin) => plugin.status === status),
    );
    const featured = [...failed, ...active.filter((plugin) => plugin.hooks.length)];
    const quiet = active.filter((plugin) => !plugin.hooks.length);

    reconcile(cards, featured.length ? featured.map(card) : [NO_HOOKS]);
    reconcile(rest, [
      group("Active, with no hooks", "These bring models, tools or agents.", quiet),
      group("Inactive", "A `[plugins.NAME]` table in config.toml switches one on.", inactive),
    ]);
  });
  live.addEventListener("refresh", load, { signal });
  load();

  const head = heading("Plugins", "Hook times are those since the daemon started.");
  return { title: "Plugins", node: el("div", head, el("div.stack", cards, rest)) };
}

function card(plugin) {
  const { name, version, status, mode, hooks, error, latencyMs } = plugin;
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
      error && block(error),
      latencyMs.length ? latencyPlot(latencyMs) : !error && el("p.muted", "Not called yet."),
    );
  return { key: name, stamp: JSON.stringify(plugin), draw };
}

function group(title, advice, plugins) {
  const chip = ({ name, error }) => el("code", name, error && `: ${error}`);
  const draw = () =>
    el(
      "section.group",
      el("h2", title),
      el("p.muted", prose(advice)),
      el("p.chips", plugins.map(chip)),
    );
  return plugins.length > 0 && { key: title, stamp: JSON.stringify(plugins), draw };
}
