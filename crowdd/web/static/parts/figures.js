// Small pictures of numbers. Each stands beside the same number in words.

import { h } from "../core/dom.js";

const width = (share) => `${100 * Math.min(Math.max(share || 0, 0), 1)}%`;

/** A bar of [tone, share] parts, with a mark at a goal. */
export function bar(parts, goal) {
  return h(
    "span.bar",
    { "aria-hidden": "true" },
    h(
      "span.track",
      parts.map(([tone, share]) => h("i", { class: tone, style: { width: width(share) } })),
    ),
    goal != null && h("i.goal", { style: { left: width(goal) } }),
  );
}

export function interval(low, middle, high, tone) {
  return h(
    "span.bar.interval",
    { "aria-hidden": "true" },
    h("i.range", { class: tone, style: { left: width(low), width: width(high - low) } }),
    h("i.point", { class: tone, style: { left: width(middle) } }),
  );
}

export const legend = (entries) =>
  h(
    "ul.legend",
    entries.map(([tone, text]) => h("li", h("i", { class: tone }), text)),
  );

export const badge = (tone, text) => h("span.badge", { class: tone }, text);

/** A list of [name, value]. An entry that is false is left out. */
export const facts = (entries) =>
  h(
    "dl.facts",
    entries.filter(Boolean).map(([name, value]) => h("div", h("dt", name), h("dd", value))),
  );

export const panel = (title, aside, ...children) =>
  h("section.panel.stack", h("div.row.apart", h("h2", title), aside), children);
