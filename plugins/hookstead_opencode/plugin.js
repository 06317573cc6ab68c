// Written by `hookstead install opencode`, which also replaces it. It hands OpenCode's hooks to
// hookstead, and carries out the answers.
import { spawn } from "node:child_process";
import { createInterface } from "node:readline";

const COMMAND = __COMMAND__;
const TIMEOUT_MS = 590_000; // OpenCode has no timeout for hooks.
const MAX_BACKLOG = 5_000;
const TOAST_DELAY_MS = 1_000;
const TOAST_MS = 20_000;
const MAX_IN_TOAST = 5;

// `onWait` is given the text for the person, if the call begins to wait for their answer.
function runHookCommand(payload, onWait) {
  return new Promise((resolve, reject) => {
    const child = spawn(COMMAND[0], COMMAND.slice(1), {
      env: { ...process.env, HOOKSTEAD_WAITS: "stderr" },
    });
    // Not the `timeout` option, whose timer outlives a program that is missing.
    const timer = setTimeout(() => child.kill(), TIMEOUT_MS).unref();
    const chunks = [];
    child.stdout.on("data", (chunk) => chunks.push(chunk));
    createInterface({ input: child.stderr }).on("line", (line) => {
      try {
        const { waiting } = JSON.parse(line);
        if (waiting) onWait?.(waiting);
      } catch {} // Python's own messages are on stderr too.
    });
    child.on("error", reject);
    child.on("close", () => {
      clearTimeout(timer);
      try {
        resolve(JSON.parse(Buffer.concat(chunks).toString()));
      } catch {
        reject(new Error("its hook command gave no answer"));
      }
    });
    child.stdin.on("error", () => {}); // The "close" handler reports the failure.
    child.stdin.end(JSON.stringify(payload));
  });
}

// The model reads `output` and `attachments`, or an MCP tool's `content`. `metadata` has copies.
function replaceResult(result, text) {
  if (Array.isArray(result.content)) {
    result.content = [{ type: "text", text }];
    delete result.structuredContent;
    return;
  }
  result.output = text;
  delete result.attachments;
  for (const key of ["output", "preview"]) {
    if (typeof result.metadata?.[key] === "string") result.metadata[key] = text;
  }
  if (typeof result.metadata?.display?.text === "string") result.metadata.display.text = text;
}

export const Hookstead = async ({ client, directory }) => {
  // A retry that starts while OpenCode exits runs in a new instance, which loads this plugin again
  // with a new `client`. The state is global so that the new instance can continue from it.
  const shared = (globalThis[Symbol.for(`hookstead:${directory}`)] ??= {
    sessions: new Map(),
    refusals: new Set(), // The errors that we threw ourselves.
    failures: new Map(), // The reviewed text of each failed or interrupted call, by part id.
    unfinished: new Set(),
  });
  if (shared.client === client) return {}; // A second copy: the user and the project have one each.
  shared.client = client;

  const { sessions, refusals, failures, unfinished } = shared;
  let backlog = [];
  let sending = false;
  let recentWarnings = [];
  const waits = new Map(); // The text about each call that waits for the person.
  const hasToasts = process.argv[2] !== "run";

  function session(id) {
    const fresh = { pendingStart: "resume", sessionContext: [], turnContext: [] };
    if (!sessions.has(id)) sessions.set(id, fresh);
    return sessions.get(id);
  }

  function ancestors(id) {
    const parent = sessions.get(id)?.parent;
    return parent ? [...ancestors(parent), parent] : [];
  }

  function track(promise) {
    const settled = promise.catch(() => {}).finally(() => unfinished.delete(settled));
    unfinished.add(settled);
  }

  function warn(text) {
    const message = `hookstead: ${text}`;
    track(client.app.log({ body: { service: "hookstead", level: "warn", message } }));
    if (hasToasts) track(toast(message));
    else console.error(message);
  }

  function beginWait(key, message) {
    if (!hasToasts) return console.error(message);
    waits.set(key, message);
    track(toast());
  }

  async function toast(warning) {
    // A toast that is up while a new session's view opens stays hidden behind its messages.
    await new Promise((resolve) => setTimeout(resolve, TOAST_DELAY_MS));
    // A toast replaces the one before it at once, so it repeats what the person may not have read.
    const now = Date.now();
    if (warning) recentWarnings.push({ message: warning, time: now });
    recentWarnings = recentWarnings.filter(({ time }) => now - time < TOAST_MS).slice(-MAX_IN_TOAST);
    const all = [...waits.values(), ...recentWarnings.map((each) => each.message)].join("\n\n");
    // Only another toast can take one down, so the end of a wait may show an empty one.
    const duration = waits.size ? TIMEOUT_MS : all ? TOAST_MS : 1;
    await client.tui.showToast({ body: { message: all, variant: "warning", duration } });
  }

  async function query(hook, input, output) {
    const wait = Symbol();
    let answer;
    try {
      const payload = { hook, input, output, directory, ancestors: ancestors(input.sessionID) };
      answer = await runHookCommand(payload, (message) => beginWait(wait, message));
    } catch (error) {
      const reason = `hookstead could not decide: ${error.message}. Run \`hookstead doctor\`.`;
      answer = { error: reason, output: `The result was withheld. ${reason}` };
    }
    if (waits.delete(wait)) track(toast());
    if (answer.warning) warn(answer.warning);
    return answer;
  }

  async function enforce(hook, input, output) {
    const answer = await query(hook, input, output);
    if (answer.error) throw new Error(answer.error);
    return answer;
  }

  // OpenCode has no hook for a session's start, so report it from the next hook that it awaits.
  async function start(sessionID, agent) {
    const state = session(sessionID);
    if (!state.pendingStart) return;
    const text = state.pendingStart;
    state.pendingStart = null;
    state.sessionContext = (await query("session.start", { sessionID, agent, text })).context ?? [];
  }

  async function review(input, result) {
    const answer = await query("tool.execute.after", input, result);
    if (answer.output !== undefined) replaceResult(result, answer.output);
    for (const text of answer.context ?? []) {
      if (Array.isArray(result.content)) result.content.push({ type: "text", text });
      else result.output += `\n\n${text}`;
    }
    return result;
  }

  // Cached by part id, since some providers reuse one call id for many calls.
  async function reviewFailure({ id, tool, sessionID, callID, state }) {
    // For an interrupted call, the model reads the partial output, and not the error.
    const hasOutput = state.metadata?.interrupted && typeof state.metadata.output === "string";
    const [holder, key] = hasOutput ? [state.metadata, "output"] : [state, "error"];
    if (!failures.has(id)) {
      const input = { tool, sessionID, callID, args: state.input };
      failures.set(id, (await review(input, { output: holder[key], isError: true })).output);
    }
    holder[key] = failures.get(id);
  }

  async function stop(sessionID) {
    const state = session(sessionID);
    if (!state.busy) return;
    state.busy = false;
    const path = { id: sessionID };
    const last = (await client.session.messages({ path })).data?.at(-1);
    if (last?.info.role !== "assistant") return;
    const { error } = last.info;
    if (error) {
      const hook = error.name === "MessageAbortedError" ? "session.interrupt" : "session.failure";
      await query(hook, { sessionID, text: error.data?.message ?? error.name });
      return;
    }

    const text = last.parts.filter((part) => part.type === "text").map((part) => part.text).join("\n");
    const { retry } = await query("session.stop", { sessionID, text, again: state.again });
    if (!retry) return;
    Object.assign(state, { busy: true, again: true, feedback: retry });
    const { agent, providerID, modelID } = last.info;
    const parts = [{ type: "text", text: retry, synthetic: true }];
    await client.session.prompt({ path, body: { agent, model: { providerID, modelID }, parts } });
    await stop(sessionID); // While OpenCode exits, the next idle event may never come.
  }

  // OpenCode emits hundreds of bus events, so send them in batches, one batch at a time.
  async function sendBacklog() {
    sending = true;
    try {
      while (backlog.length) {
        const batch = backlog;
        backlog = [];
        await runHookCommand({ hook: "batch", batch });
      }
    } finally {
      sending = false;
    }
  }

  return {
    async event({ event }) {
      if (shared.client !== client) return; // A newer instance handles this event.
      const { sessionID, info } = event.properties ?? {};
      if (event.type === "session.created") {
        Object.assign(session(info.id), { pendingStart: "startup", parent: info.parentID });
      }
      if (event.type === "session.compacted") session(sessionID).pendingStart = "compact";
      if (event.type === "session.idle") track(stop(sessionID));

      if (backlog.length < MAX_BACKLOG) {
        backlog.push({ hook: "event", input: { event }, directory, ancestors: ancestors(sessionID) });
      }
      if (!sending) track(sendBacklog());
    },

    async "chat.message"(input, output) {
      const state = session(input.sessionID);
      const [first] = output.parts;
      if (output.parts.length === 1 && first.synthetic && first.text === state.feedback) return;
      await start(input.sessionID, input.agent);
      const answer = await enforce("chat.message", input, { parts: output.parts }).catch((error) => {
        warn(error.message); // OpenCode itself says only "Unexpected server error".
        throw error;
      });
      Object.assign(state, { busy: true, again: false, turnContext: answer.context ?? [] });
    },

    async "experimental.chat.system.transform"({ sessionID }, output) {
      if (!sessionID) return;
      await start(sessionID);
      output.system.push(...session(sessionID).sessionContext, ...session(sessionID).turnContext);
    },

    async "tool.execute.before"(input, output) {
      const { args } = await enforce("tool.execute.before", input, output).catch((error) => {
        refusals.add(error.message); // A denied call has no result to review.
        throw error;
      });
      if (!args) return;
      // OpenCode keeps its own reference to this object, so it must change in place.
      for (const key of Object.keys(output.args)) delete output.args[key];
      Object.assign(output.args, args);
    },

    async "tool.execute.after"(input, result) {
      if (result) await review(input, result); // A command's failed sub-agent has no result.
    },

    // A tool that throws gets no after hook. Review its error here, before the model reads it.
    async "experimental.chat.messages.transform"(_, output) {
      for (const part of output.messages.flatMap((message) => message.parts)) {
        if (part.type !== "tool" || part.state.status !== "error") continue;
        if (!refusals.has(part.state.error)) await reviewFailure(part);
      }
    },

    async "shell.env"(input, output) {
      Object.assign(output.env, (await enforce("shell.env", input)).env);
    },

    async "experimental.session.compacting"(input, output) {
      const { context = [], prompt } = await query("experimental.session.compacting", input);
      output.context.push(...context);
      if (prompt) output.prompt = [prompt, ...output.context].join("\n\n");
    },

    async dispose() {
      while (unfinished.size) await Promise.all(unfinished);
      for (const [sessionID, state] of sessions) {
        if (state.pendingStart) continue;
        state.pendingStart = "resume";
        await query("session.end", { sessionID, text: "exit" });
      }
    },
  };
};
