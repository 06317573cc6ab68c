// Pausing the plugins, as `hookstead pause` does, and resuming them. The banner shows a pause.

import { get, post, remove } from "./api.js";
import { el, reconcile, setText } from "./dom.js";
import { oneLine } from "./format.js";
import { attempt } from "./widgets.js";

const opener = document.getElementById("show-pause");
const dialog = document.getElementById("pause");
const form = dialog.querySelector("form");
const problem = form.querySelector(".alert");
const resume = form.elements.resume;

export function setUpPause(live) {
  const change = (request) =>
    attempt(problem, async () => {
      await request();
      dialog.close();
    });

  opener.addEventListener("click", () => {
    dialog.showModal();
    attempt(problem, () => listPlugins(live.folder));
  });
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    const plugins = [form.plugin.value].filter(Boolean);
    const cwd = live.folder || null;
    change(() => post("/pause", { duration: form.duration.value, plugins, cwd }));
  });
  resume.addEventListener("click", () => change(() => remove("/pause")));
  form.elements.cancel.addEventListener("click", () => dialog.close());
}

export function updatePause(live) {
  opener.hidden = !live.may("admin");
  setText(opener.firstChild, live.pauses.length ? "Resume" : "Pause");
  resume.hidden = !live.pauses.length;
}

async function listPlugins(cwd) {
  const hooked = (await get("/plugins", { cwd })).filter(({ hooks }) => hooks.length);
  const names = [...new Set(hooked.map(({ name }) => name))];
  // Keep the options that are there, or a choice that was just made would turn into "All".
  const draw = (value) => el("option", { value }, oneLine(value) || "All");
  reconcile(
    form.plugin,
    ["", ...names].map((name) => ({ key: name, draw: () => draw(name) })),
  );
}
