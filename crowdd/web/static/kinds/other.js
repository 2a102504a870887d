// A kind that a plugin has added. Its values are shown as text, and typed as JSON.

import { own } from "../core/dom.js";
import { typed } from "./inputs.js";

export const other = (name) => ({
  name,
  title: name,
  show: ({ label, value }) => own(label ?? JSON.stringify(value)),
  input: ({ submit }) =>
    typed("textarea", { placeholder: "The right value, as JSON" }, JSON.parse, submit),
});
