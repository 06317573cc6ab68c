// Holds a project's OpenCode plugins, under Bun or Node. `_worker.py` is the other end.

import { readFileSync } from "node:fs";
import * as modules from "node:module";
import { createServer } from "node:net";
import { resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { format } from "node:util";

import { Unavailable, shell } from "./shell.mjs";
import { collectTools, runTool } from "./tools.mjs";

const LEVELS = { debug: "debug", info: "info", warn: "warning", error: "error" };
const MAX_LOGS = 1000;

const setup = JSON.parse(readFileSync("setup.json", "utf8"));
const socketPath = resolve("socket");
const plugins = [];
const faults = [];
const logs = []; // Sent with the next answer.

function log(level, text) {
  if (logs.length < MAX_LOGS) logs.push([level, text]);
  return { data: true };
}

function describe(error) {
  return String(error?.message || error || "An OpenCode plugin threw an error.");
}

/** There is no OpenCode server here, so any call not in `known` throws an error that names it. */
function clientProxy(known, path) {
  const missing = async () => {
    throw new Unavailable(`${path}() exists only in OpenCode.`);
  };
  return new Proxy(missing, {
    get(_, name) {
      if (typeof name === "symbol" || name === "then") return undefined;
      if (typeof known[name] === "function") return known[name];
      return clientProxy(known[name] ?? {}, `${path}.${name}`);
    },
  });
}

const client = clientProxy(
  {
    app: {
      async log(options) {
        const { service = "plugin", level, message, extra } = options.body ?? options;
        const details = extra ? ` ${JSON.stringify(extra)}` : "";
        return log(LEVELS[level] ?? "info", `${service}: ${message}${details}`);
      },
    },
    tui: { showToast: async (options) => log("toast", String((options.body ?? options).message)) },
  },
  "client",
);

async function load({ file, options }) {
  const exported = await import(pathToFileURL(file).href);
  const context = { ...setup.context, client, $: globalThis.Bun?.$ ?? shell };
  // Beside a default `server`, the other exports are no plugins.
  const candidates = exported.default?.server ? [exported.default] : Object.values(exported);
  // A set, since one function is often both a named and the default export.
  const factories = new Set(candidates.map((each) => each?.server ?? each));
  for (const factory of factories) {
    if (typeof factory !== "function") continue;
    plugins.push({ file, hooks: (await factory(context, options ?? undefined)) ?? {} });
  }
}

async function loadAll() {
  for (const plugin of setup.plugins) {
    await load(plugin).catch((error) => {
      faults.push([plugin.file, `it cannot load: ${describe(error)}`]);
    });
  }
  return collectTools(plugins, setup.userFolder);
}

/** OpenCode's shell inherits the plugins' environment. Ours cannot unset a variable. */
function changedVariables() {
  const names = Object.keys({ ...firstEnv, ...process.env });
  const changed = names.filter((name) => process.env[name] !== firstEnv[name]);
  return Object.fromEntries(changed.map((name) => [name, process.env[name] ?? ""]));
}

async function trigger({ hook, input, output }) {
  const failures = [];
  for (const { file, hooks } of plugins) {
    try {
      await hooks[hook]?.(input, output);
    } catch (error) {
      // An API that is missing outside OpenCode is a failure, not a block by the plugin.
      const isUnavailable = error instanceof Unavailable || error?.message === "Bun is not defined";
      if (!isUnavailable && hook !== "event") return { failures, thrown: describe(error) };
      failures.push([file, describe(error)]);
    }
  }
  if (hook === "shell.env") output.env = { ...changedVariables(), ...output.env };
  return { failures, output };
}

async function perform(request, abort) {
  const tools = await loaded;
  if (request.tool) {
    const { directory, worktree } = setup.context;
    const context = { ...request.context, directory, worktree, abort };
    const running = runTool(tools.get(request.tool), request.args, context);
    return running.catch((error) => ({ thrown: describe(error) }));
  }
  if (request.hook !== "tool") return trigger(request);
  return { output: { tools: [...tools.values()].map((each) => each.listed) } };
}

async function answer(line, abort) {
  const outcome = await perform(JSON.parse(line), abort);
  const names = plugins.flatMap((plugin) => Object.keys(plugin.hooks));
  const hooks = [...new Set([...names, "shell.env"])]; // Any plugin can set a variable.
  const always = { hooks, faults, logs: logs.splice(0) };
  try {
    return JSON.stringify({ ...always, ...outcome });
  } catch {
    return JSON.stringify({ ...always, output: null });
  }
}

function serve(connection) {
  let received = "";
  let isAnswered = false;
  const waiting = new AbortController();
  connection.setEncoding("utf8");
  connection.on("error", () => {}); // The host gave up waiting.
  connection.on("close", () => isAnswered || waiting.abort());
  connection.on("data", async (chunk) => {
    received += chunk;
    if (!chunk.endsWith("\n")) return;
    const line = await answer(received, waiting.signal);
    isAnswered = true;
    connection.end(`${line}\n`);
  });
}

async function end() {
  setTimeout(() => process.exit(), 1500);
  await Promise.allSettled(plugins.map(async ({ hooks }) => hooks.dispose?.()));
  process.exit();
}

process.chdir(setup.workdir);

// If it stayed set, it would turn every Bun-built program that a plugin runs into Bun.
delete process.env.BUN_BE_BUN;
if (globalThis.Bun) Bun.$.env(process.env);
else modules.register?.("./loader.mjs", import.meta.url);

for (const method of ["log", "info", "debug", "warn", "error"]) {
  console[method] = (...values) => void log("debug", format(...values));
}
for (const name of ["uncaughtException", "unhandledRejection"]) {
  process.on(name, (error) => log("warning", `An OpenCode plugin failed: ${describe(error)}`));
}
process.stdin.once("end", end).resume(); // Bun can reopen a stream that has ended.

const firstEnv = { ...process.env };
const loaded = loadAll();
createServer(serve).listen(socketPath);
