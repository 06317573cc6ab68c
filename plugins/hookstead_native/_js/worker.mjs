// Holds a project's OpenCode plugins, under Bun or Node. `_worker.py` is the other end.

import { readFileSync } from "node:fs";
import * as modules from "node:module";
import { createServer } from "node:net";
import { resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { format } from "node:util";

import { Unavailable, shell } from "./shell.mjs";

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

async function load(file) {
  const exported = await import(pathToFileURL(file).href);
  const context = { ...setup.context, client, $: globalThis.Bun?.$ ?? shell };
  // A set, since one function is often both a named and the default export.
  const factories = new Set(Object.values(exported).map((each) => each?.server ?? each));
  for (const factory of factories) {
    if (typeof factory !== "function") continue;
    plugins.push({ file, hooks: (await factory(context)) ?? {} });
  }
}

async function loadAll() {
  for (const file of setup.files) {
    await load(file).catch((error) => faults.push([file, `it cannot load: ${describe(error)}`]));
  }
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
  return { failures, output };
}

async function answer(line) {
  await loaded;
  const outcome = await trigger(JSON.parse(line));
  const hooks = [...new Set(plugins.flatMap((plugin) => Object.keys(plugin.hooks)))];
  const always = { hooks, faults, logs: logs.splice(0) };
  try {
    return JSON.stringify({ ...always, ...outcome });
  } catch {
    return JSON.stringify({ ...always, output: null });
  }
}

function serve(connection) {
  let received = "";
  connection.setEncoding("utf8");
  connection.on("error", () => {}); // The host gave up waiting.
  connection.on("data", async (chunk) => {
    received += chunk;
    if (chunk.endsWith("\n")) connection.end(`${await answer(received)}\n`);
  });
}

async function end() {
  setTimeout(() => process.exit(), 1500);
  await Promise.allSettled(plugins.map(async ({ hooks }) => hooks.dispose?.()));
  process.exit();
}

process.chdir(setup.context.directory);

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
process.stdin.on("end", end).resume();

const loaded = loadAll();
createServer(serve).listen(socketPath);
