// The calls that fit some filters, the newest first: searched by the daemon, and kept current.

import { get } from "./api.js";
import { isWithin } from "./live.js";
import { Query } from "./query.js";

const PAGE = 50;

/** Its `data` has `calls`, `next` for the older page, and the `cursor` at which it was read. */
export class CallList extends Query {
  /** The keys of the calls that are held back. At most a page of them is counted. */
  #held = new Set();
  #wantsOlder = false;
  #deleted = [];

  /** While `isHeld()`, the listed calls still change, but none is added or dropped. */
  constructor(context, filters, isHeld = () => false) {
    super(context, (data) => this.#read(data));
    this.filters = filters;
    this.isHeld = isHeld;
    context.live.watch(context.signal, ({ type, thread }) => {
      if (type === "session.deleted") this.#deleted.push(thread);
    });
  }

  /** How many calls are held back, as text. It is empty if none is. */
  get heldBack() {
    return this.#held.size > PAGE ? `${PAGE}+` : String(this.#held.size || "");
  }

  showOlder() {
    this.#wantsOlder = true;
    this.refresh();
  }

  async #read(data) {
    if (!data) return this.#page();
    if (this.#wantsOlder && data.next) {
      const older = await this.#page({ before: data.next });
      this.#wantsOlder = false;
      return { ...data, calls: [...data.calls, ...older.calls], next: older.next };
    }

    const current = await this.#withChanges(data);
    const isOutdated = this.#held.size > 0 || current.calls.length < data.calls.length;
    if (!isOutdated || this.isHeld()) return current;
    const newest = await this.#page();
    if (this.isHeld()) return current;
    this.#held.clear();
    return newest;
  }

  async #withChanges({ calls, next, cursor }) {
    const changes = await this.#page({ changedAfter: cursor, limit: 1000 });
    const changed = new Map(changes.calls.map((call) => [call.key, call]));
    const listed = new Set(calls.map((call) => call.key));
    const oldest = next && calls.length ? BigInt(calls.at(-1).key) : 0n;
    for (const key of changed.keys()) {
      if (!listed.has(key) && BigInt(key) > oldest && this.#held.size <= PAGE) this.#held.add(key);
    }

    const deleted = this.#deleted.splice(0);
    const kept = calls.filter((call) => !deleted.some((root) => isWithin(call.thread, root)));
    return {
      calls: kept.map((call) => changed.get(call.key) ?? call),
      next,
      cursor: changes.cursor,
    };
  }

  #page(paging) {
    return get("/calls", { ...this.filters, events: true, limit: PAGE, ...paging });
  }
}
