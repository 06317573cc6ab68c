// What every view shares of the daemon's state, kept current by its events. Nothing is polled.

import { credentials, get } from "./api.js";
import { subscribe } from "./hookstead.js";
import { loadClients } from "./runtimes.js";

const RETRY_MS = 2000;

/** Fires `change` when a field has changed, and `status` after refetching that one. */
export class Live extends EventTarget {
  /** Who is signed in, from `GET /me`. */
  me = null;
  /** The latest threads' summaries by id, the most recently active first. */
  threads = new Map();
  /** By thread, the `id`, `text` and `time` of the reply that is streaming. */
  replies = new Map();
  approvals = [];
  /** The latest notices, the newest first. */
  notices = [];
  pauses = [];
  status = null;
  /** Why `status` may be out of date, if its last request failed. */
  statusError = "";
  /** The folder that the view is about, if any. `status` has its project's problems too. */
  folder = "";
  connection = "connecting";

  #clockOffset = 0;

  may(scope) {
    return this.me?.may.includes(scope) ?? false;
  }

  /** The time in seconds by the daemon's clock, which may differ from this device's. */
  now() {
    return Date.now() / 1000 + this.#clockOffset;
  }

  /**
   * Pass `listener` each event but streamed text, until `signal` aborts. It gets `server.connected`
   * whenever anything may have changed without an event.
   */
  watch(signal, listener) {
    this.addEventListener("event", ({ detail }) => listener(detail), { signal });
  }

  changed() {
    this.dispatchEvent(new Event("change"));
  }

  /** Return a function that runs `read` at most every `ms`, and then has the page redrawn. */
  refresher(ms, read) {
    return throttled(ms, () => read().finally(() => this.changed()));
  }

  refresh = this.refresher(500, async () => {
    try {
      this.status = await get("/status", { cwd: this.folder });
      this.statusError = "";
    } catch (error) {
      if (error.status !== 429) this.statusError = error.message; // A 429 is soon tried again.
      throw error;
    } finally {
      this.dispatchEvent(new Event("status"));
    }
  });

  #refreshThreads = this.refresher(500, async () => {
    this.threads = new Map((await get("/threads")).map((thread) => [thread.id, thread]));
  });

  #refreshApprovals = this.refresher(50, async () => {
    this.approvals = await get("/approvals");
  });

  #refreshNotices = this.refresher(250, async () => {
    this.notices = (await get("/notices")).notices;
  });

  #refreshPauses = this.refresher(50, async () => {
    this.pauses = (await get("/pause")).paused;
  });

  /** Load what a view needs before it can be drawn. It waits for a daemon that is out of reach. */
  async signIn() {
    while (!this.me) {
      try {
        [this.me] = await Promise.all([get("/me"), loadClients()]);
        this.#clockOffset = this.me.now - Date.now() / 1000;
      } catch (error) {
        if ([401, 403].includes(error.status)) return credentials.refuse();
        this.#setConnection("reconnecting");
        await sleep(RETRY_MS);
      }
    }
  }

  start(signal) {
    const onStatus = (status) => {
      this.#setConnection(status);
      if (status === "refused") credentials.refuse();
    };
    const events = subscribe({ token: credentials.token(), onStatus });
    events.on("*", (event) => this.#receive(event));
    signal.addEventListener("abort", () => events.close());

    // Editing config or plugins fires no event, so refetch when the person comes back. A phone's
    // browser may come back to a tab without giving it focus.
    const catchUp = () => document.hidden || this.#receive({ type: "server.connected" });
    addEventListener("focus", catchUp, { signal });
    addEventListener("focus", throttled(0, loadClients), { signal });
    document.addEventListener("visibilitychange", catchUp, { signal });
  }

  #setConnection(status) {
    this.connection = status;
    this.replies.clear(); // Streamed text is not replayed after an outage.
    this.changed();
  }

  #receive(event) {
    const { type } = event;
    this.#collectReply(event);
    if (type.startsWith("message.part.")) return this.changed();
    if (type === "hook.ended" && !event.answers.length) return; // It changes nothing.

    const concerns = (pattern) => type === "server.connected" || pattern.test(type);
    if (concerns(/^(permission\.|turn\.ended|session\.deleted)/)) this.#refreshApprovals();
    if (concerns(/^(notice|session\.deleted)/)) this.#refreshNotices();
    if (concerns(/^pause\./)) this.#refreshPauses();
    this.#refreshThreads();
    this.refresh();
    this.dispatchEvent(new CustomEvent("event", { detail: event }));
  }

  // Collect streamed text for every thread: it is not stored, and a chat may open in mid-reply.
  #collectReply({ type, thread, timestamp, messageId, message, delta }) {
    const reply = this.replies.get(thread);
    const isSame = reply?.id === (messageId ?? message?.id);
    if (type === "message.part.updated") {
      const text = isSame ? reply.text + delta : delta;
      this.replies.set(thread, { id: messageId, text, time: timestamp });
    } else if (isSame || type === "turn.ended" || type === "session.deleted") {
      this.replies.delete(thread);
    }
  }
}

/** Whether `id` is the thread `root`, or one of its sub-agents' threads. */
export function isWithin(id, root) {
  return id === root || id.startsWith(`${root}~`);
}

/** Throttle `read`: it runs at once, then at most every `ms`, and once after the last call. */
export function throttled(ms, read) {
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
