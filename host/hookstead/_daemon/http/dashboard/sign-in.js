// Signing in and out, and the list of the browsers that are signed in.

import { credentials, get, post, remove, signIn } from "./api.js";
import { el, fill, reconcile } from "./dom.js";
import { oneLine } from "./format.js";
import { alertLine, attempt, badge, heading, prose, time } from "./widgets.js";

const NOT_REVOKED =
  "This browser has forgotten its token, but the daemon could not revoke it. " +
  "`hookstead tokens` lists it until you do.";

const dialog = document.getElementById("sign-in");
const problem = dialog.querySelector("[role=alert]");

/** Redeem a `#token=` link. Returns an error message if that fails. */
export async function redeemLink() {
  const token = location.hash.slice("#token=".length);
  history.replaceState(null, "", "/");
  try {
    await signIn(decodeURIComponent(token));
  } catch (error) {
    return error.status === 0 ? error.message : "That link has expired, or has been used.";
  }
}

export function askForToken(reason = "") {
  fill(problem, prose(reason));
  if (!dialog.open) dialog.showModal();
}

export async function signOut() {
  try {
    await post("/sign-out");
    credentials.forget();
    location.reload();
  } catch (error) {
    credentials.forget();
    credentials.refuse();
    askForToken(error.status === 401 ? "" : NOT_REVOKED);
  }
}

export function signInsView({ live }) {
  const [list, alert] = [el("div.card"), alertLine()];
  const load = async () => reconcile(list, (await get("/sign-ins")).map(row));

  function row({ id, name, browser, created, expires }) {
    const isOwn = id === live.me.signIn;
    const revoke = () => attempt(alert, () => remove(`/sign-ins/${id}`).finally(load));
    const draw = () =>
      el(
        "article.sign-in",
        { "aria-label": id },
        el(
          "div",
          el("p", `${oneLine(name)} · ${oneLine(browser)} `, isOwn && badge("this browser")),
          el("p.muted", "From ", time(created), " until ", time(expires)),
        ),
        el("button", { type: "button", onclick: isOwn ? signOut : revoke }, "Revoke"),
      );
    return { key: id, draw };
  }

  const about = "Each has a token of its own, which ends with the token that signed it in.";
  const node = el("div.narrow", heading("Signed-in browsers", about), el("div.stack", alert, list));
  attempt(alert, load);
  return { title: "Signed-in browsers", node };
}

dialog.addEventListener("close", () => dialog.showModal()); // The page needs a token, so reopen.
dialog.querySelector("form").addEventListener("submit", async (event) => {
  event.preventDefault();
  try {
    await signIn(event.target.token.value.trim());
    location.reload();
  } catch (error) {
    askForToken(error.status === 401 ? "That token is wrong, or has been revoked." : error.message);
  }
});
