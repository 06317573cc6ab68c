// Live events from a hookstead daemon. This file stands alone, so it can be copied into an app.
// hookstead.d.ts has its types and documentation.

const FIRST_WAIT_MS = 250;
const LONGEST_WAIT_MS = 5000;
const FINAL_STATUSES = [400, 401, 403, 404];

export function subscribe(options) {
  return new Subscription(options);
}

class Subscription {
  status = "connecting";
  cursor;

  #url;
  #token;
  #thread;
  #onStatus;
  #listeners = new Set();
  #socket;
  #timer;
  #failures = 0;

  constructor({ url = location.origin, token, thread, cursor, onStatus }) {
    this.#url = String(url).replace(/\/+$/, "");
    this.#token = token;
    this.#thread = thread == null ? "" : `/threads/${encodeURIComponent(thread)}`;
    this.#onStatus = onStatus;
    this.cursor = cursor;
    this.#connect();
  }

  on(type, listener) {
    return this.#listen((event) => type === "*" || event.type === type, listener);
  }

  // Separate from `on`, so that a plugin's event cannot be mistaken for a built-in one.
  onCustom(eventType, listener) {
    return this.#listen(
      (event) => event.type === "event" && event.eventType === eventType,
      listener,
    );
  }

  close() {
    clearTimeout(this.#timer);
    this.#socket.close();
    this.#report("closed");
  }

  #listen(wants, listener) {
    const entry = { wants, listener };
    this.#listeners.add(entry);
    return () => void this.#listeners.delete(entry);
  }

  #connect() {
    const query = this.cursor == null ? "" : `?cursor=${this.cursor}`;
    const address = `${this.#url.replace(/^http/, "ws")}${this.#thread}/events${query}`;
    // A page cannot set a socket's headers, and a token in the address would end up in logs.
    this.#socket = new WebSocket(address, ["hookstead", `bearer.${base64url(this.#token)}`]);
    this.#socket.onmessage = ({ data }) => this.#receive(JSON.parse(data));
    this.#socket.onclose = () => this.#recover();
  }

  #receive(event) {
    this.cursor = event.cursor ?? this.cursor;
    if (event.type === "server.connected") {
      this.#failures = 0;
      this.#report("open");
    }
    for (const { wants, listener } of [...this.#listeners]) {
      try {
        if (wants(event)) listener(event);
      } catch (error) {
        reportError(error); // The event is not redelivered, so go on to the other listeners.
      }
    }
  }

  async #recover() {
    if (this.status === "closed") return;
    const refusal = this.status === "open" ? null : await this.#refusal();
    if (this.status === "closed") return;
    if (refusal) return this.#report("refused", refusal);

    const wait = Math.min(FIRST_WAIT_MS * 2 ** this.#failures++, LONGEST_WAIT_MS);
    this.#timer = setTimeout(() => this.#connect(), wait * (0.5 + Math.random() / 2));
    this.#report("reconnecting");
  }

  // Browsers hide why a handshake failed. An HTTP request with the same token gets the reason.
  async #refusal() {
    try {
      const response = await fetch(this.#url + (this.#thread || "/threads?limit=0"), {
        headers: { Authorization: `Bearer ${this.#token}` },
        signal: AbortSignal.timeout(LONGEST_WAIT_MS),
      });
      if (!FINAL_STATUSES.includes(response.status)) return null;
      return { status: response.status, message: (await response.json()).error };
    } catch {
      return null;
    }
  }

  #report(status, refusal) {
    if (status === this.status) return;
    this.status = status;
    this.#onStatus?.(status, refusal);
  }
}

function base64url(text) {
  const base64 = btoa(String.fromCharCode(...new TextEncoder().encode(text)));
  return base64.replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
}
