// Written by `hookstead install opencode`, which also replaces it. It hands OpenCode's hooks to
// hookstead, and carries out the answers.
import { spawn } from "node:child_process";

const COMMAND = __COMMAND__;
const PATIENCE_MS = 590_000; // OpenCode itself would wait for ever.
const MAX_BACKLOG = 5_000;

function exchange(payload) {
  return new Promise((resolve, reject) => {
    const child = spawn(COMMAND[0], COMMAND.slice(1), {
      stdio: ["pipe", "pipe", "ignore"],
      timeout: PATIENCE_MS,
    });
    const chunks = [];
    child.stdout.on("data", (chunk) => chunks.push(chunk));
    child.on("error", reject);
    child.on("close", () => {
      try {
        resolve(JSON.parse(Buffer.concat(chunks).toString()));
      } catch {
        reject(new Error("its hook command gave no answer"));
      }
    });
    child.stdin.on("error", () => {}); // "close" reports it.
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
  // An agent that is sent back while OpenCode exits runs in a new instance, which loads this
  // plugin again, with a new `client`. It must take over where the old one was.
  const shared = (globalThis[Symbol.for(`hookstead:${directory}`)] ??= {
    sessions: new Map(),
    refusals: new Set(), // The errors that we threw ourselves.
    failures: new Map(), // By part, what the model may read of a tool that threw or was cut off.
    unfinished: new Set(),
  });
  if (shared.client === client) return {}; // It is installed for both the user and the project.
  shared.client = client;

  const { sessions, refusals, failures, unfinished } = shared;
  let backlog = [];
  let sending = false;

  function session(id) {
    if (!sessions.has(id)) sessions.set(id, { due: "resume", standing: [], turn: [] });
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

  function tell(text) {
    const message = `hookstead: ${text}`;
    track(client.app.log({ body: { service: "hookstead", level: "warn", message } }));
    track(client.tui.showToast({ body: { message, variant: "warning" } }));
    if (process.argv[2] === "run") console.error(message); // There is no screen for a toast.
  }

  async function ask(hook, input, output) {
    let answer;
    try {
      answer = await exchange({ hook, input, output, directory, ancestors: ancestors(input.sessionID) });
    } catch (error) {
      const reason = `hookstead could not decide: ${error.message}. Run \`hookstead doctor\`.`;
      answer = { error: reason, output: `The result was withheld. ${reason}` };
    }
    if (answer.warning) tell(answer.warning);
    return answer;
  }

  async function obey(hook, input, output) {
    const answer = await ask(hook, input, output);
    if (answer.error) throw new Error(answer.error);
    return answer;
  }

  // OpenCode has no hook for a session's start, so it is told at the next thing that waits for us.
  async function start(sessionID, agent) {
    const state = session(sessionID);
    if (!state.due) return;
    const text = state.due;
    state.due = null;
    state.standing = (await ask("session.start", { sessionID, agent, text })).context ?? [];
  }

  async function review(input, result) {
    const answer = await ask("tool.execute.after", input, result);
    if (answer.output !== undefined) replaceResult(result, answer.output);
    for (const text of answer.context ?? []) {
      if (Array.isArray(result.content)) result.content.push({ type: "text", text });
      else result.output += `\n\n${text}`;
    }
    return result;
  }

  // Known by the part's id, since some providers give many calls the same one.
  async function reviewFailure({ id, tool, sessionID, callID, state }) {
    // Of a call that was cut off, the model reads the output so far, and not the error.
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
      await ask(hook, { sessionID, text: error.data?.message ?? error.name });
      return;
    }

    const text = last.parts.filter((part) => part.type === "text").map((part) => part.text).join("\n");
    const { retry } = await ask("session.stop", { sessionID, text, again: state.again });
    if (!retry) return;
    Object.assign(state, { busy: true, again: true, feedback: retry });
    const { agent, providerID, modelID } = last.info;
    const parts = [{ type: "text", text: retry, synthetic: true }];
    await client.session.prompt({ path, body: { agent, model: { providerID, modelID }, parts } });
    await stop(sessionID); // While OpenCode exits, the next idle event may never come.
  }

  // Bus events come in hundreds, so they travel in batches, one batch at a time.
  async function sendBacklog() {
    sending = true;
    try {
      while (backlog.length) {
        const batch = backlog;
        backlog = [];
        await exchange({ hook: "batch", batch });
      }
    } finally {
      sending = false;
    }
  }

  return {
    async event({ event }) {
      if (shared.client !== client) return; // The new instance hears it too.
      const { sessionID, info } = event.properties ?? {};
      if (event.type === "session.created") {
        Object.assign(session(info.id), { due: "startup", parent: info.parentID });
      }
      if (event.type === "session.compacted") session(sessionID).due = "compact";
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
      const answer = await obey("chat.message", input, { parts: output.parts }).catch((error) => {
        tell(error.message); // OpenCode itself says only "Unexpected server error".
        throw error;
      });
      Object.assign(state, { busy: true, again: false, turn: answer.context ?? [] });
    },

    async "experimental.chat.system.transform"({ sessionID }, output) {
      if (!sessionID) return;
      await start(sessionID);
      output.system.push(...session(sessionID).standing, ...session(sessionID).turn);
    },

    async "tool.execute.before"(input, output) {
      const { args } = await obey("tool.execute.before", input, output).catch((error) => {
        refusals.add(error.message); // It never ran, so there is nothing to review.
        throw error;
      });
      if (!args) return;
      // OpenCode keeps its own reference to this object, so it must change in place.
      for (const key of Object.keys(output.args)) delete output.args[key];
      Object.assign(output.args, args);
    },

    async "tool.execute.after"(input, result) {
      if (result) await review(input, result); // A command's sub-agent that fails has none.
    },

    // A tool that throws gets no after hook. This is the last stop before the model reads its error.
    async "experimental.chat.messages.transform"(_, output) {
      for (const part of output.messages.flatMap((message) => message.parts)) {
        if (part.type !== "tool" || part.state.status !== "error") continue;
        if (!refusals.has(part.state.error)) await reviewFailure(part);
      }
    },

    async "shell.env"(input, output) {
      Object.assign(output.env, (await obey("shell.env", input)).env);
    },

    async "experimental.session.compacting"(input, output) {
      const { context = [], prompt } = await ask("experimental.session.compacting", input);
      output.context.push(...context);
      if (prompt) output.prompt = [prompt, ...output.context].join("\n\n");
    },

    async dispose() {
      while (unfinished.size) await Promise.all(unfinished);
      for (const [sessionID, state] of sessions) {
        if (state.due) continue;
        state.due = "resume";
        await ask("session.end", { sessionID, text: "exit" });
      }
    },
  };
};
