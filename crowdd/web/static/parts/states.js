// What stands in for content that is loading, missing or unreachable.

import { h } from "../core/dom.js";
import { sentence } from "../core/format.js";

export const loading = () => h("div.state", { role: "status" }, h("i.spinner"), h("p", "Loading…"));

export const empty = (title, text, ...actions) =>
  h("div.state", h("h2", title), h("p", text), actions.some(Boolean) && h("div.row", actions));

export function failure(error, retry) {
  const titles = { 403: "Your token does not allow this", 404: "Not found" };
  return h(
    "div.state",
    { role: "alert" },
    h("h2", titles[error.status] ?? "This could not be loaded"),
    h("p", withCode(sentence(error.message))),
    error.status in titles
      ? h("a.button", { href: "#/" }, "All projects")
      : h("button", { onclick: retry }, "Try again"),
  );
}

/** tone is info, good, warn or bad. */
export function notice(tone, text, ...actions) {
  return h("div.notice", { class: tone }, h("p", withCode(text)), actions);
}

// In the server's messages, the words between backticks are commands or settings.
const withCode = (text) =>
  text.split("`").map((part, place) => (place % 2 ? h("code", part) : part));
