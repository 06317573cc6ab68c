// The calls that wait for a person, as cards that keep their place.

import { post } from "./api.js";
import { scopeSelect, steadyButton, wholeArguments } from "./consent.js";
import { el, setText, whileShown } from "./dom.js";
import { oneLine, ruleName, visible, wholeSeconds } from "./format.js";
import { isWithin } from "./live.js";
import { alertLine, attempt, runtimeTag, threadAnchor } from "./widgets.js";

const LINGER_MS = 15_000;

/** The cards of every thread, or of the view's thread and its sub-agents. New ones go last. */
export function approvalCards({ live, signal }, thread) {
  const node = el("div.stack.approvals");
  const cards = new Map();

  function update() {
    const waiting = live.approvals.filter((each) => !thread || isWithin(each.thread, thread));
    for (const approval of waiting.filter((each) => !cards.has(keyOf(each)))) {
      const card = new Card(live, approval);
      cards.set(keyOf(approval), card);
      node.append(card.node);
    }
    for (const [key, card] of cards) {
      card.update(waiting.some((each) => keyOf(each) === key));
      // Removing a card slides the next one into its place, so not under the pointer.
      if (card.isDone() && !node.matches(":hover")) {
        card.node.remove();
        cards.delete(key);
      }
    }
  }

  live.watch(signal, (event) => {
    if (event.type === "permission.replied") for (const card of cards.values()) card.take(event);
  });
  whileShown(node, update);
  return { node, update };
}

/** A call that is made again can have the same id. */
function keyOf({ id, asked }) {
  return `${id} ${asked}`;
}

/** It is drawn once, and keeps its height: its outcome takes the line of its time left. */
class Card {
  #live;
  #approval;
  #reply = null;
  #endedAt = null;
  #state = el("p.approval-state");
  #problem = alertLine();
  #reason = el("input", { placeholder: "Reason (optional)", "aria-label": "Reason (optional)" });
  #scope = scopeSelect();

  constructor(live, approval) {
    [this.#live, this.#approval] = [live, approval];
    const { thread, runtime, member, cwd, call, prompt, plugins, rules, whyBinding } = approval;
    const askers = rules.length ? rules.map(ruleName) : plugins.map(oneLine);
    const deny = steadyButton("Deny", () => this.#answer(false));
    const approve = steadyButton("Approve", () => this.#answer(true), "button.primary");

    this.node = el(
      "article.card.approval",
      { tabindex: -1, "data-stop": true, "aria-label": `Approval for ${call.name}` },
      el("div.approval-from", runtimeTag(runtime), threadAnchor(thread)),
      el("h3", visible(prompt)),
      el(
        "p.muted",
        el("code", visible(call.name)),
        " in ",
        el("code", visible(cwd)),
        member && ` on ${oneLine(member)}`,
        ` · asked by ${askers.join(", ") || "the tool"}`,
      ),
      wholeArguments(call.args),
      this.#state,
      live.may("approve")
        ? el("div.actions", this.#reason, !whyBinding && this.#scope, deny, approve)
        : el("p.muted", "Answering needs a token with the approve scope."),
      this.#problem,
    );
  }

  /** Show a `permission.replied` event, if it is this card's. */
  take(reply) {
    const { id, asked } = this.#approval;
    if (this.#reply || reply.id !== id || reply.timestamp < asked) return;
    this.#reply = reply;
    this.update(false);
  }

  update(isWaiting) {
    const hasEnded = !isWaiting || this.#reply !== null;
    this.#endedAt = hasEnded ? (this.#endedAt ?? performance.now()) : null;
    this.node.toggleAttribute("data-ended", hasEnded);
    setText(this.#state, hasEnded ? this.#outcome() : this.#timeLeft());
    for (const control of this.node.querySelectorAll("button, select")) control.disabled = hasEnded;
    // A disabled field would lose the focus, and the rest of the typing would become shortcuts.
    this.#reason.readOnly = hasEnded;
  }

  isDone() {
    const hasLingered = this.#endedAt !== null && performance.now() - this.#endedAt > LINGER_MS;
    return hasLingered && document.activeElement !== this.#reason;
  }

  #timeLeft() {
    const { deadline } = this.#approval;
    if (deadline === null) return "Waits until someone answers";
    return `${wholeSeconds(deadline - this.#live.now())} left, then it is denied`;
  }

  #outcome() {
    if (!this.#reply) return "No longer waiting";
    const { approved, by, reason } = this.#reply;
    if (by === "hookstead" && this.#approval.deadline !== null) return "Timed out, and was denied";
    return oneLine(`${approved ? "Approved" : "Denied"} by ${by}${reason && `: ${reason}`}`);
  }

  #answer(approved) {
    const remember = approved && this.#scope.value !== "once" ? this.#scope.value : null;
    const answer = { approved, reason: this.#reason.value, remember };
    this.node.focus({ preventScroll: true }); // The button is about to be disabled.
    attempt(this.#problem, () =>
      post(`/approvals/${encodeURIComponent(this.#approval.id)}`, answer),
    );
  }
}
