import { h, own } from "../core/dom.js";
import { plural } from "../core/format.js";
import { content, textOf } from "../parts/content.js";
import { hueOf, proposals } from "./inputs.js";

/** The text with each span marked, and its label after its end. Spans may overlap. */
function draw(value, task, labels) {
  // Offsets count characters, and JavaScript's own indices count an emoji as two.
  const characters = [...(textOf(task) ?? "")];
  const cuts = [
    ...new Set([0, characters.length, ...value.flatMap(({ start, end }) => [start, end])]),
  ].sort((a, b) => a - b);
  const text = cuts.slice(1).map((to, place) => {
    const from = cuts[place];
    const piece = characters.slice(from, to).join("");
    const covering = value.filter(({ start, end }) => start <= from && to <= end);
    if (!covering.length) return piece;
    const tags = covering
      .filter(({ end }) => end === to)
      .map(({ label }) => h("small", { class: hueOf(label, labels) }, own(label)));
    return h("mark", { class: hueOf(covering.at(-1).label, labels) }, piece, tags);
  });
  return { text };
}

export const spans = {
  name: "spans",
  title: "Spans in a text",
  about: "Workers mark and label passages, such as names.",
  list: "labels",
  isOffByShare: true,
  show: ({ value }) => plural(value.length, "span"),
  draw,
  input: ({ request, labels, submit }) =>
    proposals(
      request,
      (value) => textOf(request) && content(request, draw(value, request, labels)),
      submit,
    ),
};
