// Groups events into items for display: a message, a call with its hook answers and result, a
// notice, or the end of a turn. The oldest items are dropped, so memory is bounded.

import { asText } from "./format.js";

/** The status of a call that a client has asked its own user about. It does not report a no. */
export const ASKED_IN_CLIENT = "asked in the client";

const MAX_ITEMS = 3000;
const MAX_CHARACTERS = 8_000_000;

/** Events that each become one item, mapped to its label, text and optional status. */
const NOTES = new Map([
  ["session.created", (event) => ["session", `Started in ${event.cwd}`]],
  ["session.compacted", (event) => ["summary", event.summary]],
  ["session.updated", (event) => ["state", asText(event.state)]],
  ["session.error", (event) => ["error", event.error, "failed"]],
  ["command.executed", (event) => ["command", `/${event.name} ${event.arguments}`]],
  ["effect.updated", (event) => ["effect", `${event.name} ${event.error ?? ""}`, event.status]],
  ["event", (event) => [event.eventType, event.data === null ? "" : asText(event.data)]],
  ["client.event", (event) => [event.name, asText(event.payload)]],
]);

export class Log {
  /** Whether older items have been dropped. */
  isCut = false;

  #items = new Map();
  /** Items that later events add to, by thread and then by the id that those events give. */
  #open = new Map();
  #characters = 0;
  #serial = 0;

  /** Every item has a `key`, a `kind`, a `thread`, a `time`, and a `stamp` that changes with it. */
  get items() {
    return [...this.#items.values()];
  }

  add(event) {
    const item = this.#fold(event);
    if (!item) return;
    this.#index(item, event.message?.content ?? { ...event, type: "", thread: "" });

    for (const oldest of this.#items.values()) {
      const fits = this.#items.size <= MAX_ITEMS && this.#characters <= MAX_CHARACTERS;
      if (fits || oldest === item) break;
      this.#drop(oldest);
      this.isCut = true;
    }
  }

  #fold(event) {
    switch (event.type) {
      case "turn.started":
        this.#settle(event.thread);
        return this.#append(event, { kind: "start", turn: event.turn });
      case "turn.ended":
        if (event.status === "waiting") return null;
        this.#settle(event.thread);
        return this.#append(event, { kind: "end", ending: event });
      case "message.updated":
        return this.#message(event, event.message);
      case "hook.ended":
        if (!event.answers.length) return null; // The journal omits it, so the log does too.
        return this.#judged(event);
      case "permission.asked": {
        const call = this.#call(event, event.callId, event.name, event.args);
        this.#register(call, `approval ${event.id}`);
        return Object.assign(call, { status: "waiting", args: event.args, question: event });
      }
      case "permission.replied": {
        const call = this.#find(event, `approval ${event.id}`);
        const status = event.approved ? "approved" : "denied";
        return call && Object.assign(call, { status, reply: event });
      }
      case "tool.asked": {
        const call = this.#call(event, event.callId, event.name, event.args);
        return Object.assign(call, { status: ASKED_IN_CLIENT, args: event.args, asked: event });
      }
      case "tool.allowed": {
        const call = this.#find(event, `call ${event.callId}`);
        return call && Object.assign(call, { allowance: event });
      }
      case "tool.started": {
        const call = this.#call(event, event.callId, event.name, event.args);
        // After its own question, a client reports the start only with the result.
        const began = call.asked ? undefined : event.timestamp;
        return Object.assign(call, { status: "running", args: event.args, began });
      }
      case "tool.ended": {
        const call = this.#call(event, event.callId, event.name, {});
        const ms = call.began && (event.timestamp - call.began) * 1000;
        this.#release(call);
        return Object.assign(call, { status: event.status, result: event.result, ms });
      }
      case "notice":
        return this.#append(event, { kind: "notice", plugin: event.plugin, text: event.text });
      case "session.deleted":
        for (const item of this.items) if (item.thread === event.thread) this.#drop(item);
        return null;
      default: {
        const [label, text, status] = NOTES.get(event.type)?.(event) ?? [];
        if (label === undefined || event.cursor === undefined) return null;
        return this.#append(event, { kind: "note", type: event.type, label, text, status });
      }
    }
  }

  #message(event, { id, role, content, silent, callId, toolCalls }) {
    if (role === "tool") {
      const call = this.#find(event, `call ${callId}`);
      if (call) call.isSilent = silent;
      return null;
    }
    const isShown = !silent && content.trim();
    const message = isShown && this.#append(event, { kind: "message", id, role, text: content });
    // Record the calls now: one that is denied before it starts has no other event with arguments.
    for (const call of toolCalls)
      this.#index(this.#call(event, call.id, call.name, call.args), call);
    return message;
  }

  #judged(event) {
    const { call } = event;
    if (!call) return this.#append(event, { kind: "hooks", rulings: [event] });
    const item = this.#call(event, call.id, call.name, call.args);
    item.rulings.push(event);
    return item;
  }

  #call(event, id, name, args) {
    const blank = { kind: "call", name, args, status: "proposed", rulings: [] };
    return this.#find(event, `call ${id}`) ?? this.#append(event, blank, `call ${id}`);
  }

  /** Mark a thread's unfinished calls as "no result": no event follows once their turn is over. */
  #settle(thread) {
    for (const item of new Set(this.#open.get(thread)?.values())) {
      if (item.status === ASKED_IN_CLIENT) continue; // Its user may still say yes.
      Object.assign(item, { status: "no result", stamp: item.stamp + 1 });
      this.#release(item);
    }
  }

  #append({ thread, timestamp }, fields, id) {
    const key = ++this.#serial;
    const item = { key, thread, time: timestamp, stamp: 0, words: "", ids: [], ...fields };
    this.#items.set(key, item);
    if (id) this.#register(item, id);
    return item;
  }

  #index(item, data) {
    const words = wordsOf(data).toLowerCase();
    item.stamp += 1;
    item.words += words;
    this.#characters += words.length;
  }

  #register(item, id) {
    item.ids.push(id);
    this.#open.set(item.thread, (this.#open.get(item.thread) ?? new Map()).set(id, item));
  }

  #find({ thread }, id) {
    return this.#open.get(thread)?.get(id);
  }

  #release(item) {
    const open = this.#open.get(item.thread);
    for (const id of item.ids) if (open?.get(id) === item) open.delete(id);
    if (!open?.size) this.#open.delete(item.thread);
  }

  #drop(item) {
    this.#release(item);
    this.#items.delete(item.key);
    this.#characters -= item.words.length;
  }
}

/** The strings in a value, for searching. */
function wordsOf(value) {
  if (typeof value === "string") return value;
  if (value === null || typeof value !== "object") return "";
  return `${Object.values(value).map(wordsOf).join(" ")} `;
}
