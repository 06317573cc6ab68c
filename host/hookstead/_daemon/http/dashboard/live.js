// The page's copy of the daemon's state, kept current by its events. Nothing is polled.

import { credentials, get } from "./api.js";
import { subscribe } from "./hookstead.js";
import { Log } from "./log.js";
import { loadClients } from "./runtimes.js";

const MAX_THREADS = 3000;
const MAX_PAGE = 1000;
const RETRY_MS = 2000;
const CHANGES_APPROVALS = /^(permission\.|turn\.ended|session\.deleted)/;

/**
 * Pass `onEvent` the latest stored events of one thread, or of all, and then the live ones.
 * `fromStart` replays all that is stored. It ends when `signal` aborts.
 */
export async function follow({ thread, fromStart, signal, onEvent, onStatus }) {
  const report = (status, refusal) => {
    if (refusal?.status === 401) credentials.refuse();
    if (!signal.aborted) onStatus(status, refusal);
  };

  let past = fromStart && { events: [], cursor: 0 };
  while (!past && !signal.aborted) {
    try {
      past = await get("/history", { thread, limit: MAX_PAGE });
    } catch (error) {
      if ([400, 401, 403, 404].includes(error.status)) return report("refused", error);
      report("reconnecting");
      await sleep(RETRY_MS);
    }
  }
  if (signal.aborted) return;

  for (const event of past.events) onEvent(event);
  const token = credentials.token();
  const events = subscribe({ token, thread, cursor: past.cursor, onStatus: report });
  events.on("*", onEvent);
  signal.addEventListener("abort", () => events.close());
}

/** Fires `change` when a field has changed, and `threads` or `status` after refetching that one. */
export class Live extends EventTarget {
  log = new Log();
  /** Thread summaries by id, the most recently active last. */
  threads = new Map();
  /** By thread, the `id` and `text` of the reply that is streaming. */
  drafts = new Map();
  approvals = [];
  status = null;
  /** Why `status` may be out of date, if its last request failed. */
  statusError = "";
  /** The folder that the view is about, if any. `status` has its project's problems too. */
  folder = "";
  connection = "connecting";

  // Apart, because a journal that cannot list its threads is itself a problem to show.
  refresh = () => {
    this.#refreshThreads();
    this.#refreshStatus();
  };

  #refreshThreads = paced(500, async () => {
    const limit = this.threads.size ? 200 : MAX_PAGE;
    const threads = await get("/threads", { limit });
    if (threads.length < limit) this.threads.clear(); // Drop those deleted during an outage.
    for (const thread of threads.reverse()) {
      this.threads.delete(thread.id);
      this.threads.set(thread.id, thread);
    }
    for (const id of [...this.threads.keys()].slice(0, -MAX_THREADS)) this.threads.delete(id);
    this.dispatchEvent(new Event("threads"));
    this.changed();
  });

  #refreshStatus = paced(500, async () => {
    try {
      this.status = await get("/status", { cwd: this.folder });
      this.statusError = "";
    } catch (error) {
      if (error.status !== 429) this.statusError = error.message; // A 429 is soon tried again.
      throw error;
    } finally {
      this.dispatchEvent(new Event("status"));
      this.changed();
    }
  });

  refreshApprovals = paced(50, async () => {
    this.approvals = await get("/approvals");
    this.changed();
  });

  refreshClients = paced(0, loadClients);

  start(signal) {
    follow({
      signal,
      onEvent: (event) => this.#receive(event),
      onStatus: (status) => {
        this.connection = status;
        this.drafts.clear(); // Streamed text is not replayed after an outage.
        if (status === "open") this.refreshApprovals();
        this.changed();
      },
    });
    // Editing config or plugins fires no event, so refetch when the window regains focus.
    addEventListener("focus", this.refresh, { signal });
    addEventListener("focus", this.refreshClients, { signal });
    // A phone's browser may come back to a tab without giving it focus.
    const onVisibility = () => document.hidden || this.refresh();
    document.addEventListener("visibilitychange", onVisibility, { signal });
  }

  changed() {
    this.dispatchEvent(new Event("change"));
  }

  #receive(event) {
    this.#draft(event);
    if (event.type.startsWith("message.part.")) return this.changed();
    this.log.add(event);
    if (event.type === "session.deleted") this.threads.delete(event.thread);
    if (CHANGES_APPROVALS.test(event.type)) this.refreshApprovals();
    this.refresh();
    this.changed();
  }

  // Collect streamed text for every thread: it is not stored, and a chat may open in mid-reply.
  #draft({ type, thread, messageId, message, delta }) {
    const draft = this.drafts.get(thread);
    const isSame = draft?.id === (messageId ?? message?.id);
    if (type === "message.part.updated") {
      this.drafts.set(thread, { id: messageId, text: isSame ? draft.text + delta : delta });
    } else if (isSame || type === "turn.ended" || type === "session.deleted") {
      this.drafts.delete(thread);
    }
  }
}

/** Throttle `read`: it runs at once, then at most every `ms`, and once after the last call. */
export function paced(ms, read) {
  let isWanted = false;
  let isRunning = false;
  return async () => {
    isWanted = true;
    if (isRunning) return;
    isRunning = true;
    while (isWanted) {
      isWanted = false;
      try {
        await read();
      } catch (error) {
        // Ignore API errors: the status line shows an outage, and reconnecting refetches.
        if (error.status === undefined) reportError(error);
        if ([429, 503].includes(error.status)) isWanted = await sleep(RETRY_MS).then(() => true);
      }
      await sleep(ms);
    }
    isRunning = false;
  };
}

function sleep(ms) {
  return new Promise((resolve) => setTimeout(resolve, ms));
}
