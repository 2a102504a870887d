import { h, own } from "../core/dom.js";
import { content } from "../parts/content.js";
import { choiceButton, digitOf } from "./inputs.js";

export const pairwise = {
  name: "pairwise",
  title: "The better of two",
  about: "Workers compare pairs, and crowdd ranks the items.",
  show: ({ label, value }) => own(label ?? value ?? "A tie"),

  input({ request, submit }) {
    const { left, right } = request;
    const [first, second, tie] = [left, right, null].map((value) => () => submit({ value }));
    const side = (name) => h("div.stack.tight", h("h3", own(name)), content(request.items?.[name] ?? {}));
    const keys = { ArrowLeft: first, 1: first, ArrowRight: second, 2: second, ArrowDown: tie, 0: tie };
    return {
      subject: h("div.pair", side(left), side(right)),
      element: h("div.choices", choiceButton("←", own(left), first), choiceButton("↓", "A tie", tie), choiceButton("→", own(right), second)),
      actionFor: (event) => keys[digitOf(event) ?? event.key],
    };
  },
};
