// The tasks are the items, and a result is an item's score. A request is a comparison of two.

import { h, own } from "../core/dom.js";
import { count, signed } from "../core/format.js";
import { content } from "../parts/content.js";
import { choiceButton, digitOf } from "./inputs.js";

const SIDES = { left: "The left one", right: "The right one", tie: "A tie" };

export const pairwise = {
  name: "pairwise",
  title: "The better of two",
  about: "Workers compare pairs, and crowdd ranks the items.",
  lacks: ["target_accuracy", "tolerance"],
  show({ label, value, details, left, right }) {
    if (left != null)
      return label === "left" || label === "right"
        ? [own(value), " over ", own(label === "left" ? right : left)]
        : [own(left), " ties with ", own(right)];
    if (details?.rank) return `Rank ${count(details.rank)}`;
    return typeof value === "number"
      ? `Score ${signed(value)}`
      : own(value ?? SIDES[label] ?? label);
  },
  facts: ({ value }) => [["Score", signed(value)]],
  heading: ({ left, right }) => [own(left), " or ", own(right)],

  input({ request, submit }) {
    // An item may be called "tie", so the answer names the side.
    const [left, right, tie] = Object.keys(SIDES).map((label) => () => submit({ label }));
    const side = (key) => {
      const item = request.items?.[request[key]] ?? { data: request.data?.[key] };
      return h("div.stack.tight", h("h3", own(request[key])), content(item));
    };
    const keys = { ArrowLeft: left, 1: left, ArrowRight: right, 2: right, ArrowDown: tie, 0: tie };
    return {
      subject: h("div.pair", side("left"), side("right")),
      element: h(
        "div.choices.three",
        choiceButton("←", "Left is better", left),
        choiceButton("↓", "A tie", tie),
        choiceButton("→", "Right is better", right),
      ),
      actionFor: (event) => keys[digitOf(event) ?? event.key],
    };
  },
};
