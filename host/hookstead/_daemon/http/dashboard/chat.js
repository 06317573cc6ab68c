// A thread as a conversation.

import { get, post, remove, threadPath } from "./api.js";
import { callRow, resultMessage } from "./call-row.js";
import { Composer, sendMessage, takeSent } from "./composer.js";
import { el, setText } from "./dom.js";
import { isShown, retryText } from "./event-row.js";
import { visible } from "./format.js";
import { images } from "./images.js";
import { markdown } from "./markdown.js";
import { modelStatus } from "./model-status.js";
import { noticeRow } from "./notices.js";
import { Query } from "./query.js";
import { runtimeTitle } from "./runtimes.js";
import { scrollToEnd, threadPage } from "./thread.js";
import { attempt, badge, button, emptyState, prose } from "./widgets.js";

const SPEAKERS = { user: "You", assistant: "Agent", system: "System" };
const NO_MESSAGES = emptyState("No messages yet", "Hooks apply here as they do everywhere else.");

export function chatView(context) {
  const { live, id } = context;
  const path = threadPath(id);
  const isStale = ({ type, thread }) => thread === id && /^(queue|turn)\./.test(type);
  const queue = new Query(context, () => get(`${path}/queue`), { isStale, pace: 100 });
  let log = null;
  /** A reply that has just finished. It stands in until the log has it, so nothing flickers. */
  let finished = null;
  live.watch(context.signal, ({ thread, message }) => {
    if (thread === id && message?.role === "assistant" && isShown(message)) finished = message;
  });

  const act = (action) => () => attempt(composer.problem, action);
  const stop = button(
    "Stop",
    act(() => post(`${path}/cancel`)),
  );
  const composer = new Composer(id, send, stop);
  const whyNot = el("p.muted");
  [stop.hidden, composer.form.hidden] = [true, !live.may("admin")];

  async function send(message) {
    await sendMessage(id, message);
    scrollToEnd();
    live.changed(); // Its turn may have been blocked already.
  }

  function entry({ key, turn, call, event }) {
    if (call) return !resultMessage(call)?.silent && callRow(live, call);
    switch (event.type) {
      case "message.updated":
        return isShown(event.message) && bubble(id, event.message);
      case "notice":
        return noticeRow(event);
      case "model.retrying":
        return remark(key, "retry", retryText(event));
      case "turn.ended": {
        if (["completed", "waiting"].includes(event.status)) return null;
        const isLast = log.after === null && turn === log.items.at(-1).turn;
        const canRetry = event.status === "failed" && isLast && !composer.form.hidden;
        return remark(key, event.status, event.text, canRetry && act(() => retry(event.turn)));
      }
      default:
        return null;
    }
  }

  function retry(turn) {
    const prompt = log.items.find(({ event }) => event?.message?.id === turn)?.event.message;
    const { content, images = [] } = prompt ?? { content: "Try again." };
    return send({ content, images: images.map(({ id }) => id), idempotencyKey: `retry-${turn}` });
  }

  function queued({ turn, content }) {
    const withdraw = async () => {
      await remove(`${path}/queue/${encodeURIComponent(turn)}`);
      composer.restore(takeSent(turn) ?? content);
    };
    const notes = () => [
      " · queued",
      live.may("admin") && [" · ", button("Withdraw", act(withdraw), "button.link")],
    ];
    return bubble(id, { id: `queued ${turn}`, role: "user", content }, notes);
  }

  function entries(data) {
    log = data;
    updateForm(log.summary);
    const events = log.items.flatMap(({ event }) => event ?? []);
    for (const event of events) if (event.type === "turn.ended") composer.turnEnded(event);

    const isStored = (messageId) => events.some(({ message }) => message?.id === messageId);
    const reply = live.replies.get(id);
    if (finished && isStored(finished.id)) finished = null;
    const latest = [
      finished && bubble(id, finished),
      reply && !isStored(reply.id) && streamingBubble(reply),
      ...(queue.data ?? []).filter(({ turn }) => !isStored(turn)).map(queued),
    ];
    const all = [...log.items.map(entry), ...(log.after === null ? latest : [])];
    return all.some(Boolean) ? all : [NO_MESSAGES];
  }

  function updateForm({ runtime, status }) {
    const elsewhere = `This session belongs to ${runtimeTitle(runtime)}. Reply there.`;
    const scope = live.may("admin") ? "" : "Writing here needs a token with the admin scope.";
    setText(whyNot, runtime === "hookstead" ? scope : elsewhere);
    composer.form.hidden = whyNot.textContent !== "";
    if (status === "idle" && document.activeElement === stop) composer.box.focus();
    stop.hidden = status === "idle";
  }

  const status = modelStatus(live, () => ({ log, reply: live.replies.get(id) }));
  const footer = el("div.dock", status, whyNot, composer.form);
  const page = threadPage(context, { view: "chat", entries, footer });
  return { ...page, title: "Chat", focus: composer.box };
}

/** What a person typed is shown as it was typed, and what an agent wrote as Markdown. */
function bubble(thread, message, notes) {
  const { id, role, content } = message;
  const draw = () =>
    el(
      "div.bubble",
      { "data-role": role },
      el("span.speaker", SPEAKERS[role], notes?.()),
      role === "assistant" ? markdown(content) : el("p.typed", visible(content)),
      images(thread, message),
    );
  return { key: `message ${id}`, draw };
}

function streamingBubble({ id, text }) {
  const attributes = { "data-role": "assistant", "aria-busy": "true" };
  const speaker = () => el("span.speaker", SPEAKERS.assistant);
  const draw = () => el("div.bubble", attributes, speaker(), markdown(text));
  return { key: `message ${id}`, revision: text, draw };
}

/** How a turn went wrong, in full: its advice comes at its end. */
function remark(key, mark, text, onRetry) {
  const draw = () =>
    el(
      "div.remark",
      badge(mark),
      el("p", prose(visible(text))),
      onRetry && button("Retry", onRetry),
    );
  return { key, revision: Boolean(onRetry), draw };
}
