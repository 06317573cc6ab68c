// Talking to an agent: a thread as a conversation, and the form that starts a new one.

import { get, post, threadPath } from "./api.js";
import { el, fill, reconcile } from "./dom.js";
import { threadLink } from "./format.js";
import { paced } from "./live.js";
import { noticeRow } from "./notices.js";
import { row } from "./rows.js";
import { runtimeTitle } from "./runtimes.js";
import { threadPage } from "./thread.js";
import { chatRow } from "./threads.js";
import { alertLine, block, emptyState, heading, prose } from "./widgets.js";

const NEAR_THE_END_PX = 120;
const SPEAKERS = { user: "You", assistant: "Agent", system: "System" };
const NO_MESSAGES = emptyState("No messages yet", "Hooks apply here as they do everywhere else.");

export function newChatView({ live }) {
  const agent = el("select");
  const folder = el("input", { placeholder: "The daemon's own", spellcheck: "false" });
  const recent = el("div.card");
  const earlier = el("section", el("h2", "Or go on with"), recent);
  let created = null;

  const loadAgents = paced(0, async () => {
    const agents = await get("/agents");
    const label = ({ id, description }) => (description ? `${id}: ${description}` : id);
    fill(
      agent,
      agents.map((each) => el("option", { value: each.id }, label(each))),
    );
    if (agents.some(({ id }) => id === "default")) agent.value = "default";
  });

  const { form } = composer(async (message) => {
    const wanted = { agent: agent.value || "default", cwd: folder.value.trim() || null };
    // If the first message failed, reuse the thread that was created for it.
    if (created?.wanted !== JSON.stringify(wanted)) {
      created = { id: (await post("/threads", wanted)).id, wanted: JSON.stringify(wanted) };
    }
    await post(`${threadPath(created.id)}/messages`, message);
    location.hash = threadLink(created.id, "chat");
  });

  function update() {
    const own = [...live.threads.values()].filter((thread) => thread.runtime === "hookstead");
    reconcile(recent, own.slice(-8).reverse().map(chatRow));
    earlier.hidden = !own.length;
    if (!agent.length && live.connection === "open") loadAgents();
  }

  const choices = el("div.choices", el("label", "Agent", agent), el("label", "Folder", folder));
  const head = heading("Chat", "Start a thread with one of your agents.");
  return { title: "Chat", node: el("div.narrow.stack", head, choices, form, earlier), update };
}

export function chatView(context) {
  const path = threadPath(context.id);
  /** The text of each message that is queued behind the running turn, by turn id. */
  const queued = new Map();

  const { form, stop } = composer(
    async (message) => {
      queued.set((await post(`${path}/messages`, message)).turn, message.content);
      scrollToEnd();
      context.live.changed();
    },
    () => post(`${path}/cancel`),
  );
  const elsewhere = el("p.muted");

  function onSummary({ runtime, status }) {
    if (status === "idle" && document.activeElement === stop)
      form.querySelector("textarea").focus();
    stop.hidden = status === "idle";
    form.hidden = runtime !== "hookstead";
    fill(
      elsewhere,
      form.hidden && `This session belongs to ${runtimeTitle(runtime)}. Reply there.`,
    );
  }

  function entries(items) {
    for (const item of items) if (item.kind === "start") queued.delete(item.turn);
    const draft = context.live.drafts.get(context.id);
    const isStreaming = draft && !items.some((item) => item.id === draft.id);
    const waiting = [...queued].map(([key, text]) => bubble({ key, text, role: "user" }, "queued"));
    const shown = [...items.map(entry), isStreaming && draftBubble(draft), ...waiting].filter(
      Boolean,
    );
    return shown.length ? shown : [NO_MESSAGES];
  }

  const footer = el("div.dock", elsewhere, form);
  const page = threadPage(context, { view: "chat", entries, footer, onSummary });
  function update() {
    const wasAtEnd = document.body.scrollHeight - scrollY - innerHeight < NEAR_THE_END_PX;
    page.update();
    if (wasAtEnd) scrollToEnd();
  }
  return { ...page, title: "Chat", update, focus: form.querySelector("textarea") };
}

function scrollToEnd() {
  scrollTo(0, document.body.scrollHeight);
}

function entry(item) {
  if (item.kind === "message") return bubble(item);
  if (item.kind === "notice") return noticeRow(item);
  if (item.kind === "call") return !item.isSilent && row(item);
  return item.kind === "end" && item.ending.status !== "completed" && row(item);
}

function draftBubble({ id, text }) {
  return bubble({ key: `draft ${id}`, stamp: text, role: "assistant", text, isDraft: true });
}

function bubble({ key, stamp, role, text, isDraft }, note) {
  const draw = () => {
    const parts = text.split(/^```.*\n?/m);
    const content = parts.map((part, at) =>
      at % 2 ? block(part.trimEnd(), Infinity) : part.trim() && el("p", prose(part.trim())),
    );
    const speaker = el("span.speaker", SPEAKERS[role], note && ` · ${note}`);
    return el(
      "div.bubble",
      { "data-role": role, "aria-busy": isDraft && "true" },
      speaker,
      content,
    );
  };
  return { key, stamp, draw };
}

/** The message form. It keeps the text until it is sent, and retries use one idempotency key. */
function composer(send, cancel) {
  let idempotencyKey = null;
  const problem = alertLine();

  async function attempt(action) {
    if (form.ariaBusy) return;
    form.ariaBusy = "true";
    fill(problem);
    try {
      await action();
    } catch (error) {
      fill(problem, prose(error.message));
    }
    form.ariaBusy = null;
  }

  function onsubmit(event) {
    event.preventDefault();
    const content = box.value;
    if (!content.trim()) return;
    attempt(async () => {
      idempotencyKey ??= crypto.getRandomValues(new Uint32Array(4)).join("-");
      await send({ content, idempotencyKey });
      idempotencyKey = null;
      if (box.value.startsWith(content)) box.value = box.value.slice(content.length);
    });
  }

  function onkeydown(event) {
    if (event.key === "Enter" && !event.shiftKey && !event.isComposing) onsubmit(event);
  }

  const labels = { "aria-label": "Message", placeholder: "Write a message" };
  const box = el("textarea", {
    ...labels,
    rows: 2,
    onkeydown,
    oninput: () => (idempotencyKey = null),
  });
  const stop = el(
    "button",
    { type: "button", hidden: true, onclick: () => attempt(cancel) },
    "Stop",
  );
  const hint = el("span.muted", "Enter sends. Shift+Enter adds a line.");
  const actions = el("div.actions", hint, stop, el("button.primary", "Send"));
  const form = el("form.card.composer", { onsubmit }, box, actions, problem);
  return { form, stop };
}
