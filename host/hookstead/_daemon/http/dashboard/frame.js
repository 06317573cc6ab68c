// The frame around every view: the connection status, the approvals count, problems and the theme.

import { credentials } from "./api.js";
import { say } from "./dom.js";
import { count } from "./format.js";
import { setUpProblems, updateProblems } from "./problems.js";

const THEME_KEY = "hookstead.theme";
const THEMES = ["auto", "light", "dark"];
const CONNECTION = { connecting: "Connecting", open: "Live", reconnecting: "Reconnecting" };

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
  setUpProblems();
}

export function updateFrame(live, title) {
  const { approvals, connection, status } = live;
  const waiting = approvals.length;
  const full = `${waiting ? `(${waiting}) ` : ""}${title} · hookstead`;
  if (document.title !== full) document.title = full;
  say(byId("waiting"), waiting ? String(waiting) : "");
  say(byId("announcer"), waiting ? `${count(waiting, "call")} waiting for approval` : "");

  byId("connection").dataset.status = connection;
  say(byId("connection"), CONNECTION[connection] ?? "Offline");
  const executors = status?.executors.length && count(status.executors.length, "executor");
  say(byId("version"), [status && `v${status.version}`, executors].filter(Boolean).join(" · "));
  updateProblems(live);
}
