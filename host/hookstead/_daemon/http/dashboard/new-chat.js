// The form that starts a thread with one of the daemon's agents.

import { threadLink } from "./address.js";
import { get, post } from "./api.js";
import { Composer, sendMessage } from "./composer.js";
import { el, reconcile } from "./dom.js";
import { Query } from "./query.js";
import { threadRow } from "./threads.js";
import { heading } from "./widgets.js";

export function newChatView(context) {
  const { live } = context;
  const agents = new Query(context, () => get("/agents"), { isStale: () => false });
  const agent = el("select");
  const folder = el("input", { placeholder: "The daemon's own", spellcheck: "false" });
  const recent = el("div.card");
  const earlier = el("section", el("h2", "Recent chats"), recent);
  let created = null;

  const { form } = new Composer("", async (message) => {
    const wanted = { agent: agent.value || "default", cwd: folder.value.trim() || null };
    // If the first message failed, reuse the thread that was created for it.
    if (created?.wanted !== JSON.stringify(wanted)) {
      created = { id: (await post("/threads", wanted)).id, wanted: JSON.stringify(wanted) };
    }
    await sendMessage(created.id, message);
    location.hash = threadLink(created.id, "chat");
  });

  function update() {
    const own = [...live.threads.values()].filter((thread) => thread.runtime === "hookstead");
    reconcile(
      recent,
      own.slice(0, 8).map((thread) => threadRow(thread, "chat")),
    );
    earlier.hidden = !own.length;
    reconcile(agent, (agents.data ?? []).map(agentOption));
  }

  const choices = el("div.choices", el("label", "Agent", agent), el("label", "Folder", folder));
  const start = live.may("admin")
    ? [heading("Chat", "Start a thread with one of your agents."), choices, form]
    : heading("Chat", "Writing to an agent needs a token with the admin scope.");
  return { title: "Chat", node: el("div.narrow.stack", start, earlier), update };
}

function agentOption({ id, description }) {
  const label = description ? `${id}: ${description}` : id;
  return { key: id, draw: () => el("option", { value: id, selected: id === "default" }, label) };
}
