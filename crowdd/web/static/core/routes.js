// Addresses: #/ lists the projects, #/new makes one, and #/projects/NAME/TAB?QUERY shows one.

export function currentRoute() {
  const [, path, search] = location.hash.match(/^#?([^?]*)\??(.*)/s);
  const [, first, name, tab] = path.split("/");
  const query = Object.fromEntries(new URLSearchParams(search));
  if (first !== "projects" || !name) return { tab: first, query };
  return { name: decodeURIComponent(name), tab: tab || "overview", query };
}

export function projectLink(name, tab = "", query = {}) {
  return `#/projects/${encodeURIComponent(name)}${tab && `/${tab}`}${queryText(query)}`;
}

/** Puts a page's filters in the address, so that it can be reloaded and passed on. */
export function rememberQuery(query) {
  history.replaceState(null, "", location.hash.split("?")[0] + queryText(query));
}

export function queryText(query = {}) {
  const given = Object.entries(query).filter(([, value]) => value != null && value !== "");
  return given.length ? `?${new URLSearchParams(given)}` : "";
}
