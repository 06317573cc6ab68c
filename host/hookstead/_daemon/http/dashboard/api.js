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
  const { token: own } = await (await request("POST", "/sign-in", token)).json();
  const former = credentials.token();
  localStorage.setItem(TOKEN_KEY, own);
  // Sign out could no longer revoke the former token. This fails if it has ended already.
  if (former && former !== own) await request("POST", "/sign-out", former).catch(() => {});
}

export async function get(path, query) {
  return (await signed("GET", withQuery(path, query))).json();
}

export async function getBlob(path) {
  return (await signed("GET", path)).blob();
}

export async function post(path, body) {
  return (await signed("POST", path, body)).json();
}

export async function remove(path) {
  return (await signed("DELETE", path)).json();
}

export function threadPath(id) {
  return `/threads/${encodeURIComponent(id)}`;
}

async function signed(method, path, body) {
  try {
    return await request(method, path, credentials.token(), body);
  } catch (error) {
    if (error.status === 401) credentials.refuse();
    throw error;
  }
}

async function request(method, path, token, body) {
  const headers = { Authorization: `Bearer ${token}`, "Content-Type": "application/json" };
  try {
    const response = await fetch(path, { method, headers, body: body && JSON.stringify(body) });
    if (response.ok) return response;
    throw new ApiError(response.status, (await response.json()).error);
  } catch (error) {
    if (error instanceof ApiError) throw error;
    throw new ApiError(0, "The daemon does not answer. Start it with `hookstead serve`.");
  }
}
