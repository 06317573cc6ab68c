// Formatting of times, counts and text for display.

const CLOCK = new Intl.DateTimeFormat([], { timeStyle: "medium", hourCycle: "h23" });
const DAY_AND_CLOCK = new Intl.DateTimeFormat([], {
  month: "short",
  day: "numeric",
  hour: "2-digit",
  minute: "2-digit",
  hourCycle: "h23",
});
const MAIN_ARGUMENTS = ["command", "path", "file_path", "filePath", "url", "pattern", "query"];

// Controls, zero-width characters, direction overrides and odd spaces can make one command look
// like another: after a no-break space, `#` starts no comment.
const INVISIBLE = /(?![\t\n ])[\p{Cc}\p{Z}\p{Default_Ignorable_Code_Point}]/gu;
const USUAL_IN_PROSE = /\p{Zs}|\u200c|\u200d|\ufe0e|\ufe0f/u;

/** Escape what cannot be seen, but for the spaces and joiners that languages and emoji need. */
export function visible(text) {
  return text.replace(INVISIBLE, (found) => (USUAL_IN_PROSE.test(found) ? found : escaped(found)));
}

/** Escape all that cannot be seen. */
export function exact(text) {
  return text.replace(INVISIBLE, escaped);
}

function escaped(character) {
  return `\\u{${character.codePointAt(0).toString(16)}}`;
}

export function when(seconds) {
  const date = new Date(seconds * 1000);
  const isToday = date.toDateString() === new Date().toDateString();
  return (isToday ? CLOCK : DAY_AND_CLOCK).format(date);
}

export function duration(ms) {
  if (ms < 1) return `${Math.round(ms * 1000)} µs`;
  if (ms < 1000) return `${ms.toFixed(ms < 10 ? 1 : 0)} ms`;
  if (ms < 60_000) return `${(ms / 1000).toFixed(1)} s`;
  return wholeSeconds(ms / 1000);
}

export function wholeSeconds(seconds) {
  const whole = Math.max(0, Math.floor(seconds));
  return whole < 60 ? `${whole} s` : `${Math.floor(whole / 60)} min ${whole % 60} s`;
}

export function count(number, noun) {
  return `${number.toLocaleString()} ${noun}${number === 1 ? "" : "s"}`;
}

export function asText(value) {
  return typeof value === "string" ? value : JSON.stringify(value, null, 2);
}

export function oneLine(text) {
  return visible(text.slice(0, 300).replace(/\s+/g, " ").trim());
}

/** Summarize a call by its main argument, such as its command or path. */
export function gist(args) {
  const name = MAIN_ARGUMENTS.find((each) => typeof args[each] === "string");
  if (name) return args[name];
  return Object.keys(args).length ? JSON.stringify(args) : "";
}

export function titleOf(thread) {
  return oneLine(thread.title) || `Untitled ${thread.id.slice(-8)}`;
}

export function folderName(path) {
  return oneLine(path.split("/").findLast(Boolean) ?? path);
}

export function ruleName({ plugin, rule }) {
  return oneLine(rule ? `${plugin} (${rule})` : plugin);
}
