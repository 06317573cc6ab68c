// Lets Node import what Bun would: TypeScript, and relative paths with no extension.

import { readFile } from "node:fs/promises";
import * as modules from "node:module";
import { fileURLToPath } from "node:url";

export async function resolve(specifier, context, next) {
  try {
    return await next(specifier, context);
  } catch (error) {
    const stem = specifier.replace(/\.js$/, "");
    for (const ending of specifier.startsWith(".") ? [".ts", ".js", "/index.ts", "/index.js"] : []) {
      try {
        return await next(stem + ending, context);
      } catch {
        // Try the next ending.
      }
    }
    throw error;
  }
}

export async function load(url, context, next) {
  if (!url.startsWith("file:") || !/\.m?ts$/.test(url)) return next(url, context);
  const source = await withoutTypes(await readFile(new URL(url), "utf8"), url);
  return { format: "module", source, shortCircuit: true };
}

async function withoutTypes(source, url) {
  // The compilers come first: unlike Node, they drop an import that only names types.
  const esbuild = installed("esbuild", url);
  if (esbuild) {
    const options = { loader: "ts", format: "esm", sourcefile: fileURLToPath(url) };
    return (await esbuild.transform(source, options)).code;
  }
  const typescript = installed("typescript", url);
  if (typescript?.transpileModule) {
    const compilerOptions = { module: "esnext", target: "es2022" };
    return typescript.transpileModule(source, { compilerOptions }).outputText;
  }
  if (modules.stripTypeScriptTypes) return modules.stripTypeScriptTypes(source);
  throw new Error(
    `Node ${process.versions.node} cannot read TypeScript. Install Bun, OpenCode or Node 22.13 ` +
      "or later, or add esbuild or typescript to a node_modules above the plugin.",
  );
}

function installed(name, url) {
  try {
    return modules.createRequire(url)(name);
  } catch {
    return null;
  }
}
