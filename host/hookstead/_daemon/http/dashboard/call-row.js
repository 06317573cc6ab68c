// A tool call as a row: its arguments, the hooks' answers, its result, and the way to allow it.

import { get, post } from "./api.js";
import { scopeSelect, steadyButton, wholeArguments } from "./consent.js";
import { el, fill, whenSeen } from "./dom.js";
import { folderName, gist, visible } from "./format.js";
import { hookAnswers, mainReason, marksOf } from "./hook-answers.js";
import { images } from "./images.js";
import { row } from "./rows.js";
import { alertLine, attempt, fields, prose, runtimeTag, threadAnchor } from "./widgets.js";

/** After this long without a result, the daemon takes a call for lost. No event says so. */
const LOST_AFTER_SECONDS = 600;

const STATUSES = {
  asked: "asked in the client",
  started: "running",
  unreported: "no result",
  success: null,
};
const PAST = { rewrite: "rewritten", amend: "amended", ask: "asked", deny: null, allow: null };
const SCOPES = { once: "once", session: "for its session", always: "for good" };

/** Return an entry for `reconcile`. `hasSource` adds its runtime, project and thread. */
export function callRow(live, call, { hasSource, isOpen, isTarget } = {}) {
  const status = statusOf(call, live.now());
  const draw = (old) => {
    const hookEvents = eventsOf(call, "hook.ended");
    const project = el("span.row-project", { title: call.project }, folderName(call.project));
    const source = () => el("p.muted", "Thread: ", threadAnchor(call.thread, { call: call.key }));
    const node = row(old, {
      kind: "call",
      at: call.time,
      lead: hasSource && [runtimeTag(call.runtime), project],
      label: call.name,
      text: gist(call.args),
      note: mainReason(hookEvents) ?? call.reason,
      marks: callMarks(call, status),
      ms: durationOf(call),
      body: () => [details(call), allowForm(live, call), hasSource && source()],
      isOpen: isOpen || isTarget,
    });
    node.ariaCurrent = isTarget ? "true" : null;
    return node;
  };
  return { key: `call ${call.key}`, revision: `${status} ${call.events.length}`, draw };
}

export function eventsOf(call, type) {
  return call.events.filter((event) => event.type === type);
}

/** The message that gave the model a call's result, if there is one. */
export function resultMessage(call) {
  return lastOf(call, "message.updated")?.message;
}

function lastOf(call, type) {
  return eventsOf(call, type).at(-1);
}

/** The `tool.stopped` event of a call that has not run, and does not wait for an answer here. */
function stopOf(call) {
  return ["denied", "asked"].includes(call.status) && lastOf(call, "tool.stopped");
}

function statusOf(call, now) {
  const began = lastOf(call, "tool.started")?.timestamp;
  const isLost = call.status === "started" && now - began > LOST_AFTER_SECONDS;
  return isLost ? "unreported" : call.status;
}

function callMarks(call, status) {
  const reworded = (table, word) => (word in table ? table[word] : word);
  const isAsking = ["waiting", "asked"].includes(status);
  const marks = [
    ...marksOf(eventsOf(call, "hook.ended")).map((verb) => reworded(PAST, verb)),
    lastOf(call, "tool.allowed") && "overridden",
    lastOf(call, "permission.replied")?.approved && "approved",
    reworded(STATUSES, status),
  ];
  return marks.filter((mark) => mark && !(mark === "asked" && isAsking));
}

function durationOf(call) {
  // After its own question, a client reports the start only with the result.
  if (lastOf(call, "tool.asked")) return null;
  return (lastOf(call, "tool.ended")?.timestamp - lastOf(call, "tool.started")?.timestamp) * 1000;
}

/** A list has long texts cut short, so an opened row fetches them whole. */
function details(call) {
  const node = el("div.call-details", detailParts(call));
  async function complete() {
    try {
      fill(node, detailParts(await get(`/calls/${call.key}`)));
    } catch (error) {
      node.append(el("p.alert", prose(`Long texts are cut short. ${error.message}`)));
    }
  }
  if (call.events.some((event) => event.cut)) whenSeen(node, complete);
  return node;
}

function detailParts(call) {
  const result = lastOf(call, "tool.ended")?.result;
  const place = visible(call.member ? `${call.cwd} on ${call.member}` : call.cwd);
  const args = stopOf(call) ? wholeArguments(call.args) : fields(call.args);
  return [
    call.events.map(step),
    el("div.facts", args, result && fields({ result })),
    images(call.thread, resultMessage(call)),
    el("p.muted", "Called in ", el("code", place)),
  ];
}

function step(event) {
  const line = (text) => el("p.reason", visible(text));
  const { by, scope } = event;
  switch (event.type) {
    case "hook.ended":
      return hookAnswers(event);
    case "permission.asked":
      return line(`Asked for approval: ${event.prompt}`);
    case "permission.replied":
      return line(`${event.approved ? "Approved" : "Denied"} by ${by}. ${event.reason}`);
    case "tool.asked":
      return line(`The client asked its own user: ${event.prompt}`);
    case "allowance.given":
      return line(`Allowed ${SCOPES[scope]} by ${by}. It passes when the agent tries again.`);
    case "tool.allowed":
      return line(`Let through by ${by}'s allowance (${scope}).`);
    default:
      return null;
  }
}

function allowForm(live, call) {
  const stop = stopOf(call);
  if (!stop || !live.may("approve")) return null;
  if (stop.whyBinding) return el("p.muted", prose(visible(stop.whyBinding)));

  const [scope, problem] = [scopeSelect(), alertLine()];
  const allow = () =>
    attempt(problem, () => post(`/calls/${call.key}/allow`, { scope: scope.value }));
  const about = el("span.muted", "Let this exact call through when the agent tries again.");
  return el("div", el("div.actions", about, scope, steadyButton("Allow", allow)), problem);
}
