// Written by `hookstead install pi`, which also replaces it. It hands Pi's events to hookstead, and
// carries out the answers.
import { spawn } from "node:child_process";
import { createInterface } from "node:readline";

const COMMAND = __COMMAND__;
const TIMEOUT_MS = 590_000; // Pi has no timeout for handlers.

const shadowed = new Map(); // The earlier value of each variable that is set for a shell.
const shells = new Set(); // The calls that need those variables, by id.

// `onWait` is given the text for the person, if the call begins to wait for their answer.
function runHookCommand(payload, signal, onWait) {
  return new Promise((resolve, reject) => {
    const input = JSON.stringify(payload);
    const env = { ...process.env, ...Object.fromEntries(shadowed), HOOKSTEAD_WAITS: "stderr" };
    const child = spawn(COMMAND[0], COMMAND.slice(1), { env, signal });
    // Not the `timeout` option: if the program is missing, that timer keeps Pi from exiting.
    const timer = setTimeout(() => child.kill(), TIMEOUT_MS).unref();
    const chunks = [];
    child.on("error", reject);
    child.on("close", () => {
      clearTimeout(timer);
      resolve(Buffer.concat(chunks).toString());
    });
    child.stdout.on("data", (chunk) => chunks.push(chunk));
    createInterface({ input: child.stderr }).on("line", (line) => {
      try {
        onWait(JSON.parse(line).waiting.split("\n"));
      } catch {} // Python's own messages are on stderr too.
    });
    child.stdin.on("error", () => {}); // Then there is no answer, and `ask` reports that.
    child.stdin.end(input);
  });
}

// This never throws: after a handler that does, Pi goes on with the prompt or the raw result.
async function ask(ctx, event, signal) {
  let widget;
  function showWait(lines) {
    widget = `hookstead:${event.toolCallId}`;
    if (ctx.hasUI) ctx.ui.setWidget(widget, lines);
    else console.error(lines.join("\n"));
  }

  try {
    const payload = { ...event, sessionId: ctx.sessionManager.getSessionId(), cwd: ctx.cwd };
    const output = await runHookCommand(payload, signal, showWait).finally(() => {
      if (widget) ctx.ui.setWidget(widget, undefined);
    });
    if (!output.startsWith("{")) throw new Error("its hook command gave no answer");
    const reply = JSON.parse(output);
    for (const text of reply.warnings ?? []) tell(ctx, text);
    return reply;
  } catch (error) {
    const reason = `hookstead could not decide: ${error.message}. Run \`hookstead doctor\`.`;
    return { deny: reason, text: `The result was withheld. ${reason}` };
  }
}

// Pi shows why a call was denied. For any other event, we must.
async function askAndTell(ctx, event) {
  const reply = await ask(ctx, event);
  if (reply.deny !== undefined) tell(ctx, reply.deny);
  return reply;
}

function tell(ctx, text) {
  try {
    if (ctx.hasUI) return ctx.ui.notify(`hookstead: ${text}`, "warning");
  } catch {} // A context throws once its session has been replaced.
  console.error(`hookstead: ${text}`);
}

// The shell inherits Pi's own environment, so that has the variables only while a command runs.
function setVariables(id, variables) {
  shells.add(id);
  for (const [name, value] of Object.entries(variables)) {
    if (!shadowed.has(name)) shadowed.set(name, process.env[name]);
    process.env[name] = value;
  }
}

function restoreVariables(id) {
  shells.delete(id);
  if (shells.size) return;
  for (const [name, value] of shadowed) {
    if (value === undefined) delete process.env[name];
    else process.env[name] = value;
  }
  shadowed.clear();
}

const block = (text) => ({ type: "text", text });
const note = (texts) => ({ customType: "hookstead", content: texts.join("\n\n"), display: false });

export default function hookstead(pi) {
  let sessionContext = [];
  const callContext = [];
  let lastAnswer;
  let again = false;

  async function start(ctx, reason) {
    sessionContext = (await askAndTell(ctx, { type: "session_start", reason })).context ?? [];
  }

  pi.on("session_start", (_, ctx) => {
    const hasHistory = ctx.sessionManager.getEntries().some(({ type }) => type === "message");
    return start(ctx, hasHistory ? "resume" : "startup");
  });

  pi.on("session_before_compact", async ({ type }, ctx) => void (await askAndTell(ctx, { type })));
  pi.on("session_compact", (_, ctx) => start(ctx, "compact"));
  pi.on("session_shutdown", ({ type, reason }, ctx) => ask(ctx, { type, reason }));

  // Added to each request, since another extension may replace the system prompt.
  pi.on("context_with_system", ({ messages }) => {
    // Pi does not show the model an MCP server's instructions. Ours are the capabilities'.
    const tool = pi.getAllTools().find(({ namespace }) => namespace?.name === "mcp__hookstead");
    const texts = sessionContext.concat(tool?.namespace.instructions ?? []);
    if (!texts.length) return;
    const message = { role: "custom", ...note(texts), timestamp: 0 };
    return { messages: messages.toSpliced(1, 0, message) };
  });

  pi.on("input", async ({ type, text, streamingBehavior }, ctx) => {
    const reply = await askAndTell(ctx, { type, text });
    if (reply.deny !== undefined) return { action: "handled" };
    again = false;
    const delivery = streamingBehavior ? { triggerTurn: false } : { deliverAs: "nextTurn" };
    if (reply.context) pi.sendMessage(note(reply.context), delivery);
    return { action: "transform", text: reply.text ?? text };
  });

  pi.on("tool_call", async (event, ctx) => {
    const reply = await ask(ctx, event, ctx.signal);
    if (reply.deny !== undefined) return { block: true, reason: reply.deny };
    if (reply.env) setVariables(event.toolCallId, reply.env);
    if (!reply.input) return;
    // Pi keeps its own reference to this object, so it must change in place.
    for (const key of Object.keys(event.input)) delete event.input[key];
    Object.assign(event.input, reply.input);
  });

  pi.on("tool_execution_end", ({ toolCallId }) => restoreVariables(toolCallId));

  pi.on("tool_result", async ({ details, ...event }, ctx) => {
    const { text, structuredContent, context = [] } = await ask(ctx, event);
    // The model does not read the result of a script's call, so context waits for the script's own.
    callContext.push(...context);
    const added = event.parentToolCallId ? [] : callContext.splice(0).map(block);
    // With new `content`, Pi drops the old `structuredContent`, a second copy of the output.
    if (text !== undefined) return { content: [block(text), ...added], structuredContent };
    if (added.length) return { content: [...(event.content ?? []), ...added] };
  });

  pi.on("agent_end", ({ messages }) => {
    lastAnswer = messages.findLast(({ role }) => role === "assistant");
  });

  pi.on("agent_before_settle", async ({ type, outcome, entries }, ctx) => {
    if (outcome !== "completed") return;
    const text = lastAnswer?.content.flatMap((part) => part.text ?? []).join("\n");
    const { retry } = await askAndTell(ctx, { type, text, again });
    again = retry !== undefined;
    if (!again) return;
    const feedback = { type: "custom_message", ...note([retry]), display: true };
    return { entries: [...entries, feedback], continue: true };
  });

  pi.on("agent_settled", async ({ aborted }, ctx) => {
    again = false;
    if (aborted) await ask(ctx, { type: "agent_aborted" });
    else if (lastAnswer?.stopReason === "error") {
      await ask(ctx, { type: "agent_failed", text: lastAnswer.errorMessage });
    }
  });
}
