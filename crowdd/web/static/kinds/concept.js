import { h } from "../core/dom.js";
import { choices } from "./inputs.js";

const WORDS = { T: "Needed", F: "Must be left out", DC: "Does not matter" };
const words = (label) => WORDS[label];

export const concept = {
  name: "concept",
  title: "Features of a concept",
  about: "Find out which features a thing needs.",
  list: "features",
  lacks: ["target_accuracy", "tolerance"],
  choices: (settings) => (settings.dont_care ? ["T", "F", "DC"] : ["T", "F"]),
  words,
  show: ({ label }) => words(label),
  input: ({ labels, submit }) => ({
    ...choices(labels, (label) => submit({ label }), { words }),
    subject: h("p.passage", "Is this feature needed?"),
  }),
};
