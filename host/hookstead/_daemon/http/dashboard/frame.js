// The frame around every view: the connection status, the approvals count, problems and the theme.

import { credentials } from "./api.js";
import { el, reconcile, say } from "./dom.js";
import { count } from "./format.js";
import { prose } from "./widgets.js";

const THEME_KEY = "hookstead.theme";
const THEMES = ["auto", "light", "dark"];
const CONNECTION = { connecting: "Connecting", open: "Live", reconnecting: "Reconnecting" };
const OUTAGE = "This page catches up by itself once it is back. `hookstead serve` starts it.";

const byId = (id) => document.getElementById(id);

export function setUpFrame() {
  let theme = localStorage.getItem(THEME_KEY) ?? "auto";
  const apply = () => {
    document.documentElement.dataset.theme = theme;
    say(byId("theme"), `Theme: ${theme}`);
  };
  apply();

  byId("theme").addEventListener("click", () => {
    theme = THEMES[(THEMES.indexOf(theme) + 1) % THEMES.length];
    localStorage.setItem(THEME_KEY, theme);
    apply();
  });
  byId("sign-out").addEventListener("click", () => {
    credentials.forget();
    location.reload();
  });
  byId("skip").addEventListener("click", () => byId("view").focus());
}

export function updateFrame({ approvals, connection, status }, title) {
  const waiting = approvals.length;
  const full = `${waiting ? `(${waiting}) ` : ""}${title} · hookstead`;
  if (document.title !== full) document.title = full;
  say(byId("waiting"), waiting ? String(waiting) : "");
  say(byId("announcer"), waiting ? `${count(waiting, "call")} waiting for approval` : "");

  byId("connection").dataset.status = connection;
  say(byId("connection"), CONNECTION[connection] ?? "Offline");
  const executors = status?.executors.length && count(status.executors.length, "executor");
  say(byId("version"), [status && `v${status.version}`, executors].filter(Boolean).join(" · "));

  reconcile(byId("problems"), [
    connection === "reconnecting" && notice("The daemon is out of reach.", OUTAGE),
    ...[...new Set(status?.problems)].map((text) => notice("A change was not taken up.", text)),
  ]);
}

function notice(title, text) {
  return { key: text, draw: () => el("p.notice", el("strong", title), " ", prose(text)) };
}
