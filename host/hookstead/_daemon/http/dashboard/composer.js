// The message form. A draft is kept for as long as the tab is open, under its thread's id.

import { post, threadPath } from "./api.js";
import { el } from "./dom.js";
import { alertLine, attempt } from "./widgets.js";

const draftKey = (thread) => `hookstead.draft.${thread}`;
const sentKey = (turn) => `hookstead.sent.${turn}`;

export class Composer {
  problem = alertLine();
  #thread;
  #send;
  /** A message that is sent again after an error has the same key, so it cannot run twice. */
  #idempotencyKey = null;

  /** `send(message)` delivers a message. `buttons` go beside Send. */
  constructor(thread, send, ...buttons) {
    [this.#thread, this.#send] = [thread, send];
    const onsubmit = (event) => {
      event.preventDefault();
      if (this.box.value.trim()) attempt(this.problem, () => this.#submit(this.box.value));
    };
    const onkeydown = (event) => {
      if (event.key === "Enter" && !event.shiftKey && !event.isComposing) onsubmit(event);
    };
    const oninput = () => this.#setDraft(this.box.value);

    const labels = { "aria-label": "Message", placeholder: "Write a message" };
    this.box = el("textarea", { ...labels, rows: 2, onkeydown, oninput });
    this.box.value = sessionStorage.getItem(draftKey(thread)) ?? "";
    const hint = el("span.muted", "Enter sends. Shift+Enter adds a line.");
    const actions = el("div.actions", hint, buttons, el("button.primary", "Send"));
    this.form = el("form.card.composer", { onsubmit }, this.box, actions, this.problem);
  }

  /** Put a message that did not run back in the box, ahead of what is there. */
  restore(text) {
    this.#setDraft([text, this.box.value].filter(Boolean).join("\n\n"));
  }

  /** Take a `turn.ended` event. If a plugin blocked a message from this tab, restore it. */
  turnEnded({ turn, status }) {
    if (status === "waiting") return;
    const text = takeSent(turn);
    if (text && status === "blocked") this.restore(text);
  }

  async #submit(content) {
    this.#idempotencyKey ??= crypto.getRandomValues(new Uint32Array(4)).join("-");
    await this.#send({ content, idempotencyKey: this.#idempotencyKey });
    if (this.box.value.startsWith(content)) this.#setDraft(this.box.value.slice(content.length));
  }

  #setDraft(text) {
    if (this.box.value !== text) this.box.value = text;
    this.#idempotencyKey = null;
    if (text) sessionStorage.setItem(draftKey(this.#thread), text);
    else sessionStorage.removeItem(draftKey(this.#thread));
  }
}

/** The text is kept until its turn ends, since the journal's copy may be masked. */
export async function sendMessage(thread, message) {
  const { turn } = await post(`${threadPath(thread)}/messages`, message);
  sessionStorage.setItem(sentKey(turn), message.content);
}

/** Return the text that this tab sent for a turn, and forget it. */
export function takeSent(turn) {
  const text = sessionStorage.getItem(sentKey(turn));
  sessionStorage.removeItem(sentKey(turn));
  return text;
}
