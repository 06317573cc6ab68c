// A stretch of one thread's timeline, which grows by the daemon's pages and follows its end.

import { get, threadPath } from "./api.js";
import { isWithin } from "./live.js";
import { Query } from "./query.js";

const PAGE_ENTRIES = 600;
/** After following so many items it starts afresh, so that a page left open does not fill up. */
const MAX_FOLLOWED = 3000;

/**
 * Its `data` has the thread's `summary`, its `items` in order, and `before` and `after`, which are
 * null at the start and at the end.
 */
export class ThreadLog extends Query {
  #path;
  #start;
  #wanted = null;
  #followed = 0;

  /** It opens at the call or the start that the address names, or else at the end. */
  constructor(context) {
    const { id, query } = context;
    const isStale = ({ thread }) => isWithin(id, thread); // Deleting a parent deletes it too.
    super(context, (data) => this.#read(data), { isStale, pace: 100 });
    this.#path = threadPath(id);
    this.#start = { around: query.call, after: query.at === "start" ? 0 : null };
  }

  /** Load the page on one side: "before" or "after". */
  extend(side) {
    this.#wanted = side;
    this.refresh();
  }

  async #read(data) {
    const [summary, log] = await Promise.all([
      get(this.#path),
      data ? this.#next(data) : this.#page(this.#start),
    ]);
    return { ...log, summary };
  }

  async #next(data) {
    if (this.#followed > MAX_FOLLOWED) {
      this.#followed = 0;
      return this.#page();
    }
    const side = this.#wanted;
    this.#wanted = null;
    if (side && data[side] !== null) {
      const page = await this.#page({ [side]: data[side] });
      data = { ...data, items: merged(data.items, page.items), [side]: page[side] };
    }

    const changes = await this.#page({ changedAfter: data.cursor });
    if (changes.after !== null) this.refresh();
    const first = data.before === null ? -Infinity : (data.items[0]?.key ?? -Infinity);
    const last = data.after === null ? Infinity : data.items.at(-1)?.key;
    const items = merged(
      data.items,
      changes.items.filter(({ key }) => first <= key && key <= last),
    );
    this.#followed += items.length - data.items.length;
    return { ...data, items, cursor: changes.cursor };
  }

  #page(where) {
    return get(`${this.#path}/timeline`, { limit: PAGE_ENTRIES, ...where });
  }
}

function merged(items, newer) {
  const byKey = new Map([...items, ...newer].map((item) => [item.key, item]));
  return [...byKey.values()].sort((a, b) => a.key - b.key);
}
