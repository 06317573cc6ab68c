// A small substitute for Bun's `$` under Node.

import { spawn } from "node:child_process";

/** Thrown when a plugin uses an API that only OpenCode or Bun has. */
export class Unavailable extends Error {}

/**
 * Turn a template into a script and its arguments. A value is never part of the script: it is
 * passed as a parameter, so the shell cannot read it as code, whatever quotes are around it.
 */
function compile(strings, values) {
  const args = [];
  let script = "";
  let quote = "";

  function parameter(value) {
    const name = `\${${args.push(String(value))}}`;
    return { "": `"${name}"`, '"': name, "'": `'"${name}"'` }[quote];
  }

  function literal(text) {
    for (let index = 0; index < text.length; index++) {
      if (text[index] === "\\" && quote !== "'") index++;
      else if (text[index] === quote) quote = "";
      else if (!quote && "'\"".includes(text[index])) quote = text[index];
    }
    script += text;
  }

  strings.raw.forEach((text, index) => {
    literal(text);
    if (index >= values.length) return;
    const value = values[index];
    if (typeof value?.raw === "string") literal(value.raw);
    else if (Array.isArray(value)) script += value.map(parameter).join(" ");
    else if (value !== null && typeof value === "object") {
      throw new Unavailable("Under Node, $ takes only text, numbers and arrays. Install Bun.");
    } else script += parameter(value);
  });
  return ["-c", script, "sh", ...args];
}

function readable(exitCode, stdout, stderr) {
  const text = () => stdout.toString();
  return { exitCode, stdout, stderr, text, json: () => JSON.parse(text()) };
}

function run(argv, { cwd, env, throws }) {
  return new Promise((resolve, reject) => {
    const child = spawn("/bin/sh", argv, { cwd, env, stdio: ["ignore", "pipe", "pipe"] });
    const stdout = [];
    const stderr = [];
    child.stdout.on("data", (chunk) => stdout.push(chunk));
    child.stderr.on("data", (chunk) => stderr.push(chunk));
    child.on("error", reject);
    child.on("close", (code) => {
      const result = readable(code ?? 1, Buffer.concat(stdout), Buffer.concat(stderr));
      if (code === 0 || !throws) resolve(result);
      else reject(Object.assign(new Error(`Failed with exit code ${result.exitCode}`), result));
    });
  });
}

/** Give `target` the chainable settings that both `$` and its commands have. */
function configurable(target, options) {
  const set = (change) => (Object.assign(options, change), target);
  return Object.assign(target, {
    cwd: (cwd) => set({ cwd }),
    env: (env) => set({ env }),
    throws: (throws) => set({ throws }),
    nothrow: () => set({ throws: false }),
    quiet: () => target,
  });
}

const defaults = { throws: true };

export const shell = configurable((strings, ...values) => {
  const argv = compile(strings, values);
  const options = { ...defaults };
  let started;
  // As in Bun, nothing runs until it is awaited.
  const result = () => (started ??= run(argv, options));
  const command = {
    then: (...callbacks) => result().then(...callbacks),
    catch: (callback) => result().catch(callback),
    finally: (callback) => result().finally(callback),
    text: async () => (await result()).text(),
    json: async () => (await result()).json(),
    async *lines() {
      yield* (await command.text()).split("\n");
    },
  };
  return configurable(command, options);
}, defaults);
