// The frame around every view: the connection, who is signed in, counts, problems and the theme.

import { setText } from "./dom.js";
import { count, oneLine } from "./format.js";
import { unreadNotices } from "./notices.js";
import { setUpPause, updatePause } from "./pause.js";
import { setUpProblems, updateProblems } from "./problems.js";
import { signOut } from "./sign-in.js";

const THEME_KEY = "hookstead.theme";
const THEMES = ["auto", "light", "dark"];
const CONNECTION = {
  connecting: "Connecting",
  open: "Live",
  reconnecting: "Reconnecting",
  refused: "Signed out",
};

const byId = (id) => document.getElementById(id);

export function setUpFrame(live) {
  let theme = localStorage.getItem(THEME_KEY) ?? "auto";
  const apply = () => {
    document.documentElement.dataset.theme = theme;
    setText(byId("theme"), `Theme: ${theme}`);
  };
  apply();

  byId("theme").addEventListener("click", () => {
    theme = THEMES[(THEMES.indexOf(theme) + 1) % THEMES.length];
    localStorage.setItem(THEME_KEY, theme);
    apply();
  });
  byId("sign-out").addEventListener("click", () => {
    sessionStorage.clear(); // It holds the drafts of messages.
    signOut();
  });
  byId("skip").addEventListener("click", () => byId("view").focus());
  setUpProblems();
  setUpPause(live);
}

export function updateFrame(live, title) {
  const { approvals, connection, status } = live;
  const waiting = approvals.length;
  const full = `${waiting ? `(${waiting}) ` : ""}${title ? `${title} · ` : ""}hookstead`;
  if (document.title !== full) document.title = full;
  setText(byId("waiting"), String(waiting || ""));
  setText(byId("announcer"), waiting ? `${count(waiting, "call")} waiting for approval` : "");
  const unread = unreadNotices(live);
  setText(byId("unread"), unread > 99 ? "99+" : String(unread || ""));

  byId("connection").dataset.status = connection;
  setText(byId("connection"), CONNECTION[connection] ?? "Offline");
  const executors = status?.executors.length && count(status.executors.length, "executor");
  const facts = [status && `v${status.version}`, executors];
  setText(byId("version"), facts.filter(Boolean).join(" · "));
  updateWho(live);
  updateProblems(live);
  updatePause(live);
}

function updateWho(live) {
  const who = byId("who");
  const scope = ["admin", "approve", "read"].find((each) => live.may(each));
  setText(who, live.me ? `Signed in as ${oneLine(live.me.name)} (${scope})` : "");
  if (scope === "admin") who.href = "#/sign-ins";
}
