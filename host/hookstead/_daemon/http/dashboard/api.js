// Requests to the daemon, and the token that they carry.

const TOKEN_KEY = "hookstead.token"; // sign-in.html writes the same key.

/** Fires `refused` when the daemon no longer takes the stored token. */
export const credentials = Object.assign(new EventTarget(), {
  token: () => localStorage.getItem(TOKEN_KEY),
  forget: () => localStorage.removeItem(TOKEN_KEY),
  refuse: () => credentials.dispatchEvent(new Event("refused")),
});

class ApiError extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export async function signIn(token) {
  if (!/^[ -~]+$/.test(token)) throw new ApiError(401, "That is not a token. Copy it again.");
  localStorage.setItem(TOKEN_KEY, (await request("POST", "/sign-in", token)).token);
}

export function get(path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value != null && value !== "");
  return signed("GET", given.length ? `${path}?${new URLSearchParams(given)}` : path);
}

export function post(path, body) {
  return signed("POST", path, body);
}

export function threadPath(id) {
  return `/threads/${encodeURIComponent(id)}`;
}

async function signed(method, path, body) {
  try {
    return await request(method, path, credentials.token(), body);
  } catch (error) {
    if (error.status === 401) credentials.refuse();
    if (error.status === 403) {
      const advice = "Sign out and use another token, or run `hookstead dashboard`.";
      error.message = `You may watch, but not do this. ${error.message} ${advice}`;
    }
    throw error;
  }
}

async function request(method, path, token, body) {
  const headers = { Authorization: `Bearer ${token}`, "Content-Type": "application/json" };
  let response, answer;
  try {
    response = await fetch(path, { method, headers, body: body && JSON.stringify(body) });
    answer = await response.json();
  } catch {
    throw new ApiError(0, "The daemon does not answer. Start it with `hookstead serve`.");
  }
  if (!response.ok) throw new ApiError(response.status, answer.error);
  return answer;
}
