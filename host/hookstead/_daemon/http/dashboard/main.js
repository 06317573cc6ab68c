// Start the page, and show the view that the URL's hash names.

import { activityView } from "./activity.js";
import { credentials } from "./api.js";
import { approvalsView } from "./approvals.js";
import { chatView, newChatView } from "./chat.js";
import { fill } from "./dom.js";
import { setUpFrame, updateFrame } from "./frame.js";
import { listenForKeys } from "./keys.js";
import { Live } from "./live.js";
import { pluginsView } from "./plugins.js";
import { askForToken, redeemLink } from "./sign-in.js";
import { threadsView } from "./threads.js";
import { timelineView } from "./timeline.js";

// A view takes `{live, signal, id}`. It returns a `title` and a `node`, and perhaps an `update` and
// the element to `focus`. A route's second view is used when the URL has a thread's id.
const VIEWS = new Map([
  ["activity", [activityView]],
  ["threads", [threadsView, timelineView]],
  ["approvals", [approvalsView]],
  ["chat", [newChatView, chatView]],
  ["plugins", [pluginsView]],
]);
const REDRAW_MS = 50;
const MINUTE_MS = 60_000;

const live = new Live();
const main = document.getElementById("view");
let view, visit;
let isDue = false;

function show() {
  const [, asked, id] = location.hash.split("/");
  const name = VIEWS.has(asked) ? asked : "activity";
  const [list, single] = VIEWS.get(name);
  const isFirst = !view;

  visit?.abort();
  visit = new AbortController();
  view = ((id && single) || list)({ live, signal: visit.signal, id: id && decoded(id) });
  fill(main, view.node);
  scrollTo(0, 0);
  for (const link of document.querySelectorAll("#views a")) {
    link.ariaCurrent = link.hash === `#/${name}` ? "page" : null;
  }
  view.update?.();
  updateFrame(live, view.title);
  live.refresh();
  if (!isFirst) (view.focus ?? main).focus({ preventScroll: true });
}

function decoded(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text; // The daemon will say that it has no such thread.
  }
}

function redraw() {
  updateFrame(live, view.title); // Not deferred: a hidden tab gets no animation frames.
  if (isDue) return;
  isDue = true;
  const draw = () => {
    isDue = false;
    view.update?.();
  };
  setTimeout(() => requestAnimationFrame(draw), REDRAW_MS);
}

async function start() {
  const hasLink = () => location.hash.startsWith("#token=");
  addEventListener("hashchange", () => (hasLink() ? location.reload() : view && show()));
  setUpFrame();
  listenForKeys();

  const problem = hasLink() ? await redeemLink() : "";
  if (!credentials.token()) return askForToken(problem);

  const signedIn = new AbortController();
  const onRefusal = () => {
    signedIn.abort();
    askForToken(problem || "The daemon no longer takes this browser's token.");
  };
  credentials.addEventListener("refused", onRefusal, { once: true });
  await live.refreshClients();
  show();
  live.addEventListener("change", redraw);
  live.start(signedIn.signal);
  setInterval(redraw, MINUTE_MS); // The plot of recent calls moves with the clock.
}

start();
