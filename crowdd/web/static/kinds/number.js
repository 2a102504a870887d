import { decimal, readNumber } from "../core/format.js";
import { typed } from "./inputs.js";

export const number = {
  name: "number",
  title: "A number",
  about: "Each task has a number, such as a count or a price.",
  show: ({ value }) => decimal(value),
  input: ({ submit }) => typed("input", { placeholder: "The true number" }, readNumber, submit),
};
