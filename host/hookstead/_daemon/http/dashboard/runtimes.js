// The coding clients that the daemon has adapters for, and each runtime's title and colour.

import { get } from "./api.js";

const OWN = { name: "hookstead", title: "Hookstead" };

/** Each has a `name` and a `title`, and `asks` if it prompts for approval itself. */
export let clients = [];

export async function loadClients() {
  clients = await get("/clients");
}

export function runtimeNames() {
  return [OWN, ...clients].map(({ name }) => name);
}

/** An app can name its own runtime, which has no adapter and so no title. */
export function runtimeTitle(name) {
  return [OWN, ...clients].find((each) => each.name === name)?.title ?? name;
}

/** The hue is a hash of the name, so a runtime has the same colour everywhere. */
export function runtimeColour(name) {
  let hue = 0;
  for (const letter of name) hue = (hue * 37 + letter.codePointAt(0)) % 360;
  return `oklch(0.67 0.14 ${hue})`;
}
