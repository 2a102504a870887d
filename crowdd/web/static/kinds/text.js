import { own } from "../core/dom.js";
import { typed } from "./inputs.js";

export const text = {
  name: "text",
  title: "Free text",
  about: "Each task has a text, such as a transcription.",
  isOffByShare: true,
  show: ({ value }) => own(value),
  input: ({ submit }) =>
    typed("textarea", { placeholder: "The right text" }, (words) => words.trim(), submit),
};
