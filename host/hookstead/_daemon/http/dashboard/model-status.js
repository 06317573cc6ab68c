// The line that says why a running turn shows nothing new: the model is silent, or is tried again.

import { el, setText, whileShown } from "./dom.js";
import { visible, wholeSeconds } from "./format.js";

/** A shorter silence is only the gap between two words. */
const SILENCE_SECONDS = 5;

/** `current()` returns the thread's log, as `ThreadLog` has it, and the reply that is streaming. */
export function modelStatus(live, current) {
  const node = el("p.model-status");
  whileShown(node, () =>
    setText(node, live.connection === "open" ? describe(live.now(), current()) : ""),
  );
  return node;
}

function describe(now, { log, reply }) {
  if (log?.summary.status !== "running" || log.summary.runtime !== "hookstead") return "";
  if (log.after !== null) return "";
  const turn = log.items.filter((item) => item.turn === log.items.at(-1).turn);
  const isOpen = ({ call }) => call && [null, "started", "waiting"].includes(call.status);
  if (turn.some(isOpen)) return "";

  const events = turn.flatMap(({ call, event }) => call?.events ?? event);
  const latest = Math.max(reply?.time ?? 0, ...events.map((event) => event.timestamp));
  const retry = events.findLast(({ type }) => type === "model.retrying");
  const retriesAt = retry?.timestamp === latest ? latest + retry.seconds : latest;

  if (retriesAt > latest && retriesAt > now) {
    return `${visible(retry.model)} is tried again in ${wholeSeconds(Math.ceil(retriesAt - now))}.`;
  }
  const silence = now - retriesAt;
  if (silence >= SILENCE_SECONDS) return `No word from the model for ${wholeSeconds(silence)}.`;
  return reply ? "" : "Waiting for the model…";
}
