import { own } from "../core/dom.js";
import { choices } from "./inputs.js";

export const rating = {
  name: "rating",
  title: "A rating",
  about: "Each task has a grade. List the labels from lowest to highest.",
  list: "labels",
  choices: (settings) => settings.labels,
  show: ({ value }) => own(value),

  input({ labels, submit }) {
    const scale = choices(labels, (value) => submit({ value }));
    scale.element.classList.add("scale");
    return scale;
  },
};
