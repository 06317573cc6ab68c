// The tools that plugins define: describing them, and running one.

import { createRequire } from "node:module";

const isZod = (value) => typeof value === "object" && value !== null && "_zod" in value;

/** A type lacks the code that makes its JSON Schema. OpenCode puts zod in the user's folder. */
function findZod(places) {
  for (const place of places) {
    try {
      return createRequire(place)("zod/v4");
    } catch {
      // Try the next place.
    }
  }
  throw new Error("Its arguments need zod 4. Start OpenCode once, so that it installs that.");
}

/** Arguments are zod's types, or else JSON Schemas, which are all required. */
function readArguments(args, places) {
  const types = Object.values(args);
  if (!types.some(isZod)) {
    if (!types.every((each) => each?.constructor === Object)) {
      throw new Error("Make each of its `args` with tool.schema, or as a JSON Schema.");
    }
    return { parameters: { type: "object", properties: args, required: Object.keys(args) } };
  }
  const zod = findZod(places);
  const schema = zod.object(args);
  // Each copy of zod keeps the descriptions of its own types, and the plugin may have another.
  const override = ({ zodSchema, jsonSchema }) => Object.assign(jsonSchema, zodSchema.meta?.());
  const { $schema, ...parameters } = zod.toJSONSchema(schema, { io: "input", override });
  const faultIn = (given) => {
    const { error } = schema.safeParse(given);
    return error && zod.prettifyError(error);
  };
  return { parameters, faultIn };
}

/** Return the plugins' tools by name. Of two with one name, the later counts. */
export function collectTools(plugins, userFolder) {
  const tools = new Map();
  for (const { file, hooks } of plugins) {
    for (const [name, definition] of Object.entries(hooks.tool ?? {})) {
      try {
        const description = String(definition.description ?? "");
        const places = [file, `${userFolder}/`];
        const { parameters, faultIn } = readArguments(definition.args ?? {}, places);
        tools.set(name, { listed: { name, file, description, parameters }, definition, faultIn });
      } catch (error) {
        tools.set(name, { listed: { name, file, fault: String(error?.message) } });
      }
    }
  }
  return tools;
}

export async function runTool(tool, args, context) {
  if (!tool?.definition) throw new Error("No OpenCode plugin has this tool any more.");
  const fault = tool.faultIn?.(args);
  if (fault) throw new Error(`Bad arguments: ${fault}`);

  const result = await tool.definition.execute(args, { ...context, metadata() {}, async ask() {} });
  const text = String((typeof result === "string" ? result : result?.output) ?? "");
  return { text, attachments: (result?.attachments ?? []).map((each) => String(each.url)) };
}
