// A request whose answer a view shows, asked again when an event may have changed it.

import { visible } from "./format.js";
import { emptyState } from "./widgets.js";

const PACE_MS = 250;

export class Query {
  /** The latest answer, or null before the first. */
  data = null;
  /** Why the latest request failed, if it did. */
  error = null;

  /**
   * `read(data)` returns the next answer. No two reads overlap, so each builds on the one before.
   * Each event for which `isStale(event)` holds starts one.
   */
  constructor({ live, signal }, read, { isStale = () => true, pace = PACE_MS } = {}) {
    this.refresh = live.refresher(pace, async () => {
      if (signal.aborted) return;
      try {
        this.data = await read(this.data);
        this.error = null;
      } catch (error) {
        if (error.status !== 429) this.error = error; // A 429 is soon tried again.
        throw error;
      }
    });
    live.watch(signal, (event) => {
      if (event.type === "server.connected" || isStale(event)) this.refresh();
    });
    queueMicrotask(this.refresh); // By then, the caller has set up what `read` uses.
  }

  /** Return entries for `reconcile`: `draw(data)`, or why there is no answer to draw. */
  entries(draw) {
    // In an outage the banner explains, and the last answer is still worth reading.
    const isFailed = this.error && (this.error.status !== 0 || !this.data);
    if (isFailed) return [emptyState("This cannot be shown", visible(this.error.message))];
    return this.data ? draw(this.data) : [];
  }
}
