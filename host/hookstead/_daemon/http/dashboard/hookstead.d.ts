/** Live events from a hookstead daemon. */

export type Json = null | boolean | number | string | Json[] | JsonObject;
export type JsonObject = { [key: string]: Json };

export type CallKind =
  "shell" | "read" | "write" | "edit" | "search" | "fetch" | "agent" | "mcp" | "other";
export type CallStatus = "success" | "error" | "denied" | "uncertain";
export type TurnStatus = "completed" | "blocked" | "waiting" | "stopped" | "failed";

export interface ToolCall {
  id: string;
  name: string;
  args: JsonObject;
}

export interface Message {
  id: string;
  role: "user" | "assistant" | "system" | "tool";
  content: string;
  toolCalls: ToolCall[];
  callId: string | null;
  status: CallStatus | null;
  /** Meant for the model only. Do not show it. */
  silent: boolean;
  side: "a" | "b";
  metadata: JsonObject;
  providerData: JsonObject;
  depth: number;
}

export interface HookAnswer {
  plugin: string;
  answer:
    | "deny"
    | "ask"
    | "rewrite"
    | "allow"
    | "amend"
    | "patch"
    | "decision"
    | "turn-decision"
    | "env"
    | "compaction"
    | "messages"
    | "failure";
  detail: JsonObject;
  ms: number;
  /** False for a plugin in shadow mode, and for a failure that was set to fail open. */
  enforced: boolean;
}

export interface Rule {
  plugin: string;
  rule: string;
  answer: "deny" | "ask";
}

export type AllowanceScope = "once" | "session" | "always";

/** The data of each type of event. */
export interface EventData {
  "session.created": { agent: string; runtime: string; cwd: string; parent: string | null };
  "session.updated": { state: JsonObject };
  "session.status": { status: "running" | "waiting" | "idle" };
  "session.idle": {};
  "session.compacted": { summary: string };
  "session.deleted": {};
  "session.error": { error: string };
  "session.diff": { paths: string[] };
  "message.updated": { message: Message };
  "message.removed": { messageId: string };
  "message.part.updated": { messageId: string; delta: string };
  "message.part.removed": { messageId: string };
  "permission.asked": {
    id: string;
    callId: string;
    name: string;
    args: JsonObject;
    prompt: string;
    plugins: string[];
  };
  "permission.replied": { id: string; approved: boolean; by: string; reason: string };
  "command.executed": { name: string; arguments: string };
  "file.edited": { path: string };
  "session.moved": { cwd: string; member: string | null };
  "pause.updated": { plugins: string[] };
  "server.connected": { version: string };
  "queue.updated": {};
  "model.called": { model: string; usage: Record<string, number>; isSummary: boolean };
  "model.retrying": { model: string; reason: string; seconds: number };
  "turn.started": { turn: string };
  "turn.ended": {
    turn: string;
    status: TurnStatus;
    text: string;
    output: Json;
    usage: Record<string, number>;
    hooks: Record<string, { actions: number; calls: number; ms: number }>;
  };
  "tool.asked": {
    callId: string;
    name: string;
    kind: CallKind;
    args: JsonObject;
    paths: string[];
    prompt: string;
  };
  "tool.stopped": {
    id: string;
    callId: string;
    name: string;
    kind: CallKind;
    args: JsonObject;
    paths: string[];
    decision: "deny" | "ask";
    reason: string;
    project: string;
    rules: (Rule & { key: string })[];
    whyBinding: string;
  };
  "allowance.given": { id: string; callId: string; scope: AllowanceScope; by: string };
  "tool.allowed": { id: string; callId: string; scope: AllowanceScope; by: string; rules: Rule[] };
  "tool.started": {
    callId: string;
    name: string;
    kind: CallKind;
    args: JsonObject;
    paths: string[];
  };
  "tool.ended": { callId: string; name: string; status: CallStatus; result: string };
  "hook.ended": {
    point: string;
    call: ToolCall | null;
    answers: HookAnswer[];
    silent: number;
    ms: number;
  };
  "effect.updated": {
    id: string;
    name: string;
    status: "scheduled" | "started" | "success" | "error" | "uncertain" | "cancelled";
    error: string | null;
  };
  notice: { id: string; text: string; plugin: string };
  event: { eventType: string; data: Json };
  "client.event": { name: string; payload: JsonObject };
}

export type EventType = keyof EventData;

export interface Envelope<Type extends EventType> {
  type: Type;
  thread: string;
  /** Seconds since the epoch. */
  timestamp: number;
  /** Absent from an event that is not stored, such as streamed text. */
  cursor?: number;
}

/** An event of the given type, or by default a union that narrows on `type`. */
export type HooksteadEvent<Type extends EventType = EventType> = {
  [Each in Type]: Envelope<Each> & EventData[Each];
}[Type];

/** What `thread.emit(eventType, data)` sends. */
export type Emitted<Data = Json> = Envelope<"event"> & { eventType: string; data: Data };

/** `refused` and `closed` are final. */
export type Status = "connecting" | "open" | "reconnecting" | "refused" | "closed";

export interface Refusal {
  /** 401 or 403 for the token, 404 for the thread. */
  status: number;
  message: string;
}

export interface Options {
  /** A token with the `read` scope. */
  token: string;
  /** The daemon's address. By default, the page's own origin. */
  url?: string | URL;
  /** By default, every thread. */
  thread?: string;
  /** Replay the stored events after this cursor; 0 replays all. By default, start from now. */
  cursor?: number;
  onStatus?: (status: Status, refusal?: Refusal) => void;
}

export interface Subscription {
  readonly status: Status;
  /** That of the last stored event. A reconnection goes on from here. */
  readonly cursor: number | undefined;
  /** Listen to every event. Returns a function that stops listening. */
  on(type: "*", listener: (event: HooksteadEvent) => void): () => void;
  /** Listen to one type of event. */
  on<Type extends EventType>(
    type: Type,
    listener: (event: HooksteadEvent<Type>) => void,
  ): () => void;
  /** Listen to the events that plugins emit under one name. */
  onCustom<Data = Json>(eventType: string, listener: (event: Emitted<Data>) => void): () => void;
  close(): void;
}

/**
 * Connect, and stay connected until closed or refused. No stored event is missed or repeated.
 * Streamed text is not stored, so it can have a gap after a lost connection.
 *
 * @example A React hook for the data of a thread's latest custom event of one type.
 * function useThreadEvent<Data>(url: string, token: string, thread: string, type: string) {
 *   const [data, setData] = useState<Data>();
 *   useEffect(() => {
 *     setData(undefined);
 *     const events = subscribe({ url, token, thread, cursor: 0 });
 *     events.onCustom<Data>(type, (event) => setData(event.data));
 *     return () => events.close();
 *   }, [url, token, thread, type]);
 *   return data;
 * }
 */
export function subscribe(options: Options): Subscription;
