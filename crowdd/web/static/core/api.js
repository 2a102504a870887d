// Calls to the HTTP API. A failure is an Error with a sentence to show, and the status.

import { queryText } from "./routes.js";

const READ_TIMEOUT_MS = 120_000;
let signedOut = () => {};

export function whenSignedOut(handler) {
  signedOut = handler;
}

export const apiAddress = (path, query) => `v1/${path}${queryText(query)}`;

export async function api(method, path, { query, body, token, keepalive } = {}) {
  // Another site cannot set this header, so the server trusts the cookie only with it.
  const headers = { "X-Crowdd-Console": "1" };
  if (token) headers.Authorization = `Bearer ${encodeURI(token)}`;
  if (body && !(body instanceof FormData)) {
    headers["Content-Type"] = "application/json";
    body = JSON.stringify(body);
  }
  const signal = method === "GET" ? AbortSignal.timeout(READ_TIMEOUT_MS) : undefined;
  const response = await checked(apiAddress(path, query), {
    method,
    headers,
    body,
    keepalive,
    signal,
  });
  return response.status === 204 ? null : response.json();
}

/** The calls on one project. */
export function projectApi(name) {
  const path = (rest) => `projects/${encodeURIComponent(name)}${rest && `/${rest}`}`;
  return {
    get: (rest, query) => api("GET", path(rest), { query }),
    post: (rest, body = {}, options = {}) => api("POST", path(rest), { body, ...options }),
    configure: (body) => api("PATCH", path("settings"), { body }),
    remove: () => api("DELETE", path("")),
    download: (rest, query) => download(apiAddress(path(rest), query), `${name}-${rest}`),
  };
}

// A plain link would leave the console for a page of JSON if the server refused.
async function download(address, fallbackName) {
  const response = await checked(address);
  const link = document.createElement("a");
  const disposition = response.headers.get("Content-Disposition") ?? "";
  link.download = disposition.match(/filename="?([^";]+)/)?.[1] ?? fallbackName;
  link.href = URL.createObjectURL(await response.blob());
  link.click();
  setTimeout(URL.revokeObjectURL, 60_000, link.href);
}

async function checked(address, options) {
  const response = await fetch(address, options).catch(() => {
    throw new Error("The server cannot be reached.");
  });
  if (response.ok) return response;
  const { status } = response;
  if (status === 401 && !options?.headers.Authorization) signedOut();
  const { message } = await response.json().catch(() => ({}));
  throw Object.assign(new Error(message ?? `The server answered with error ${status}.`), {
    status,
  });
}
