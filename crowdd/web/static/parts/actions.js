// Buttons and forms that call the server, and say how it went.

import { h, update } from "../core/dom.js";
import { sentence } from "../core/format.js";
import { notice } from "./states.js";

const TOAST_MS = { good: 4_000, bad: 10_000 };
const working = new WeakSet();
let toastTimer;

export function toast(text, tone = "good") {
  const holder = document.querySelector("#toast");
  // Nothing outside a modal dialog can be seen or heard while it is open.
  (document.querySelector("dialog[open]") ?? document.body).append(holder);
  update(holder, notice(tone, text));
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => update(holder), TOAST_MS[tone]);
}

/** Runs work once at a time for an element. Disabling the element would lose the focus. */
async function oneAtATime(element, work, onError) {
  if (working.has(element)) return;
  working.add(element);
  element.ariaBusy = "true";
  try {
    await work();
  } catch (error) {
    onError(sentence(error.message));
  } finally {
    working.delete(element);
    element.ariaBusy = null;
  }
}

export function action(selector, title, work) {
  const onclick = (event) => oneAtATime(event.currentTarget, work, (text) => toast(text, "bad"));
  return h(selector, { type: "button", onclick }, title);
}

/** A form whose failure is shown above its last child, which holds the buttons. */
export function form(submit, ...children) {
  const problem = h("div", { role: "alert" });
  const element = h("form.stack", children.slice(0, -1), problem, children.at(-1));
  element.onsubmit = (event) => {
    event.preventDefault();
    update(problem);
    oneAtATime(element, submit, (text) => {
      update(problem, notice("bad", text));
      problem.scrollIntoView({ block: "center" });
    });
  };
  return element;
}

/** A modal dialog, which goes away with its page. */
export function dialog(signal, selector, title, ...children) {
  const element = h(selector, { "aria-labelledby": "dialog-title" });
  const close = () => element.close();
  const cross = h("button.plain", { type: "button", onclick: close, "aria-label": "Close" }, "✕");
  element.append(
    h(
      "div.stack",
      h("div.row.apart.nowrap", h("h2", { id: "dialog-title" }, title), cross),
      children,
    ),
  );
  element.onmousedown = (event) => event.target === element && close();
  element.addEventListener("close", () => {
    document.body.append(document.querySelector("#toast"));
    element.remove();
  });
  signal.addEventListener("abort", close);
  document.body.append(element);
  element.showModal();
  return element;
}

/** Asks in a dialog before it runs work. */
export function askFirst(signal, { title, body, button, danger = false, work }) {
  const submit = async () => {
    await work();
    element.close();
  };
  const buttons = h(
    "div.row",
    h(danger ? "button.danger" : "button.primary", button),
    h("button", { type: "button", onclick: () => element.close() }, "Cancel"),
  );
  const element = dialog(signal, "dialog", title, form(submit, body, buttons));
}
