// Requests to the daemon, and the token that they carry.

import { withQuery } from "./address.js";

const TOKEN_KEY = "hookstead.token"; // sign-in.html writes the same key.

/** Fires `refused` when the daemon no longer takes the stored token. */
export const credentials = Object.assign(new EventTarget(), {
  token: () => localStorage.getItem(TOKEN_KEY),
  forget: () => localStorage.removeItem(TOKEN_KEY),
  refuse: () => credentials.dispatchEvent(new Event("refused")),
});

// Tabs share the token, so when another tab signs in or out, this one does too.
addEventListener("storage", ({ key }) => key === TOKEN_KEY && location.reload());

class ApiError extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export async function signIn(token) {
  if (!/^[ -~]+$/.test(token)) throw new ApiError(401, "That is not a token. Copy it again.");
  const { token: own } = await request("POST", "/sign-in", token);
  const former = credentials.token();
  localStorage.setItem(TOKEN_KEY, own);
  // Sign out could no longer revoke the former token. This fails if it has ended already.
  if (former && former !== own) await request("POST", "/sign-out", former).catch(() => {});
}

export async function get(path, query) {
  return signed("GET", withQuery(path, query));
}

export async function getBlob(path) {
  return signed("GET", path, { read: (response) => response.blob() });
}

export async function post(path, body) {
  return signed("POST", path, { body });
}

export async function remove(path) {
  return signed("DELETE", path);
}

export function threadPath(id) {
  return `/threads/${encodeURIComponent(id)}`;
}

async function signed(method, path, options) {
  try {
    return await request(method, path, credentials.token(), options);
  } catch (error) {
    if (error.status === 401) credentials.refuse();
    throw error;
  }
}

/** Return the reply's body. It is read here, since the daemon may also end in mid-reply. */
async function request(method, path, token, { body, read = (response) => response.json() } = {}) {
  const headers = { Authorization: `Bearer ${token}`, "Content-Type": "application/json" };
  try {
    const response = await fetch(path, { method, headers, body: body && JSON.stringify(body) });
    if (response.ok) return await read(response);
    throw new ApiError(response.status, (await response.json()).error);
  } catch (error) {
    if (error instanceof ApiError) throw error;
    throw new ApiError(0, "The daemon does not answer. Start it with `hookstead serve`.");
  }
}
