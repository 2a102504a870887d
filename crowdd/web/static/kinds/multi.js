import { h, own } from "../core/dom.js";
import { badge } from "../parts/figures.js";
import { choices } from "./inputs.js";

export const multi = {
  name: "multi",
  title: "Several labels",
  about: "Each task has any number of labels from a list.",
  list: "labels",
  show: ({ value }) =>
    value.length
      ? h(
          "span.tags",
          value.map((label) => badge("idle", own(label))),
        )
      : h("span.muted", "None"),

  input({ labels, submit }) {
    const picked = new Set();
    const send = () => submit({ value: labels.filter((label) => picked.has(label)) });
    const save = h("button.primary", { onclick: send });
    const count = () =>
      save.replaceChildren(
        picked.size ? `Save these ${picked.size}` : "None of these",
        h("kbd", "Enter"),
      );
    const toggle = (label) => {
      if (!picked.delete(label)) picked.add(label);
      count();
    };
    const list = choices(labels, toggle, { isPicked: (label) => picked.has(label) });
    count();
    return {
      element: h(
        "div.stack",
        list.element,
        h("div.row", save, h("span.muted", "Choose all that apply.")),
      ),
      actionFor: (event) => list.actionFor(event) || (event.key === "Enter" && send),
    };
  },
};
