// Signing in from a link, or again once the token is missing or refused.

import { signIn } from "./api.js";
import { fill } from "./dom.js";
import { prose } from "./widgets.js";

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
