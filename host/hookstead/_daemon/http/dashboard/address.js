// The page's address: `#/VIEW`, then perhaps `/THREAD`, then perhaps `?FILTERS`.

export function readAddress() {
  const [, view, id, query] = location.hash.match(/^#?\/?([^/?]*)\/?([^?]*)(.*)/);
  return { view, id: decoded(id), query: Object.fromEntries(new URLSearchParams(query)) };
}

/** Keep a view's filters in its address, for Back, a reload and a copied link. */
export function saveQuery(query) {
  history.replaceState(null, "", withQuery(location.hash.split("?")[0] || "#/", query));
}

export function threadLink(id, view = "threads", query) {
  return withQuery(`#/${view}/${encodeURIComponent(id)}`, query);
}

export function activityLink(query) {
  return withQuery("#/activity", query);
}

/** Empty values are left out. */
export function withQuery(path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value != null && value !== "");
  return given.length ? `${path}?${new URLSearchParams(given)}` : path;
}

function decoded(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text; // The daemon will say that it has no such thread.
  }
}
