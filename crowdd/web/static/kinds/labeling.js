import { own } from "../core/dom.js";
import { choices } from "./inputs.js";

export const labeling = {
  name: "labeling",
  title: "One label",
  about: "Each task has one label from a list.",
  list: "labels",
  lacks: ["tolerance"],
  choices: (settings) => settings.labels,
  show: ({ label }) => own(label),
  input: ({ labels, submit }) => choices(labels, (label) => submit({ label })),
};
