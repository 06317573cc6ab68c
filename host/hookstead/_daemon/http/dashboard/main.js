// Start the page, and show the view that its address names.

import { activityView } from "./activity.js";
import { readAddress } from "./address.js";
import { credentials } from "./api.js";
import { approvalsView } from "./approvals.js";
import { chatView } from "./chat.js";
import { fill } from "./dom.js";
import { setUpFrame, updateFrame } from "./frame.js";
import { listenForKeys } from "./keys.js";
import { Live } from "./live.js";
import { newChatView } from "./new-chat.js";
import { noticesView } from "./notices.js";
import { overviewView } from "./overview.js";
import { pluginsView } from "./plugins.js";
import { askForToken, redeemLink, signInsView } from "./sign-in.js";
import { threadsView } from "./threads.js";
import { timelineView } from "./timeline.js";
import { updateTimes } from "./widgets.js";

// A view takes `{live, signal, id, query}`. It returns a `title` and a `node`, and perhaps an
// `update` and the element to `focus`. The second view is used when the address has a thread's id.
const VIEWS = new Map([
  ["activity", [activityView]],
  ["threads", [threadsView, timelineView]],
  ["approvals", [approvalsView]],
  ["chat", [newChatView, chatView]],
  ["plugins", [pluginsView]],
  ["overview", [overviewView]],
  ["notices", [noticesView]],
  ["sign-ins", [signInsView]],
]);
const REDRAW_MS = 30;
const MINUTE_MS = 60_000;

const live = new Live();
const main = document.getElementById("view");
let view, visit;
let isDue = false;

function show() {
  const { view: asked, id, query } = readAddress();
  const name = VIEWS.has(asked) ? asked : "activity";
  const [list, single] = VIEWS.get(name);
  const isFirst = !view;

  visit?.abort();
  visit = new AbortController();
  view = ((id && single) || list)({ live, signal: visit.signal, id, query });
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

function redraw() {
  updateFrame(live, view?.title); // Not deferred: a hidden tab gets no animation frames.
  if (isDue) return;
  isDue = true;
  const draw = () => {
    isDue = false;
    view?.update?.();
  };
  setTimeout(() => requestAnimationFrame(draw), REDRAW_MS);
}

/** Leave nothing on the page that only a signed-in person may see. */
function close(reason) {
  live.removeEventListener("change", redraw);
  visit?.abort();
  view = null;
  fill(main);
  updateFrame(Object.assign(new Live(), { connection: "refused" }));
  askForToken(reason);
}

async function start() {
  const hasLink = () => location.hash.startsWith("#token=");
  addEventListener("hashchange", () => (hasLink() ? location.reload() : view && show()));
  setUpFrame(live);
  listenForKeys();

  const problem = hasLink() ? await redeemLink() : "";
  if (!credentials.token()) return close(problem);

  const signedIn = new AbortController();
  const onRefusal = () => {
    close(problem || "The daemon no longer takes this browser's token.");
    signedIn.abort();
  };
  credentials.addEventListener("refused", onRefusal, { once: true });
  live.addEventListener("change", redraw);
  await live.signIn();
  if (signedIn.signal.aborted) return;
  show();
  live.start(signedIn.signal);
  setInterval(() => live.changed(), MINUTE_MS); // A call with no result stops running by the clock.
  setInterval(updateTimes, MINUTE_MS);
}

start();
