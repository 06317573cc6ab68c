// Keyboard shortcuts. None of them answers an approval: that takes a button, on purpose.

const help = document.getElementById("help");
const SHORTCUTS = new Map([
  ["/", () => document.querySelector("main .search, main textarea")?.focus()],
  ["j", () => step(1)],
  ["k", () => step(-1)],
  ["?", () => help.showModal()],
]);

export function listenForKeys() {
  document.querySelectorAll("#views a").forEach((link, at) => {
    SHORTCUTS.set(String(at + 1), () => link.click());
  });
  document.getElementById("show-help").addEventListener("click", SHORTCUTS.get("?"));
  help.querySelector("button").addEventListener("click", () => help.close());
  addEventListener("keydown", press);
}

function press(event) {
  // A held Enter would press a button again and again, and then whichever gets the focus next.
  const isHeldEnter = event.repeat && event.key === "Enter";
  if (isHeldEnter && !event.target.matches("textarea")) return event.preventDefault();
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (document.querySelector("dialog[open]")) return;

  if (event.target.matches("input, textarea, select")) {
    if (event.key !== "Escape") return;
    event.preventDefault(); // By default, Escape clears a search box.
    event.target.blur();
  } else if (SHORTCUTS.has(event.key)) {
    event.preventDefault();
    SHORTCUTS.get(event.key)();
  }
}

function step(by) {
  const stops = [...document.querySelectorAll("main [data-stop]")].filter(
    (stop) => stop.offsetParent,
  );
  const at = stops.findLastIndex((stop) =>
    (stop.closest("details") ?? stop).contains(document.activeElement),
  );
  stops[Math.max(0, at + by)]?.focus();
}
