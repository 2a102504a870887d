// The settings that most people change, in plain words, and the inputs for any setting.

import { h } from "../core/dom.js";
import { exactPercent, readNumber } from "../core/format.js";

const number = { write: String, read: readNumber, inputmode: "decimal" };
const share = {
  write: (value) => exactPercent(value).slice(0, -1),
  read(text) {
    const value = readNumber(text.replace(/%$/, ""));
    if (value <= 1 || value > 100)
      throw new Error("give a percentage above 1 and up to 100, such as 95");
    return Number((value / 100).toPrecision(12));
  },
  inputmode: "decimal",
};
const numberOrShare = {
  write: String,
  read: (text) =>
    text.endsWith("%") ? text.replace(/\s/g, "").replace(",", ".") : readNumber(text),
};
const lines = {
  write: (values) => values.join("\n"),
  // A list that is typed on one line has commas between its entries.
  read: (text) =>
    text
      .split(text.includes("\n") ? "\n" : ",")
      .map((line) => line.trim())
      .filter(Boolean),
  tag: "textarea",
};
// Any other setting is typed as JSON, where a bare word is a string.
const anything = {
  write: (value) => (typeof value === "string" ? value : JSON.stringify(value)),
  read: (text) =>
    /^([[{"\d-]|(true|false)$)/.test(text) && !text.endsWith("%") ? JSON.parse(text) : text,
};

const FIELDS = {
  labels: ["Labels", "One on each line. Once the project exists, new ones go at the end.", lines],
  feature_names: [
    "Features",
    "One on each line, such as the possible ingredients of a recipe.",
    lines,
  ],
  target_accuracy: [
    "Accuracy to prove, in %",
    "crowdd buys answers and expert checks until it can prove this. Leave it empty to work without an expert.",
    share,
  ],
  tolerance: [
    "Counts as right within",
    "How far a result may be from the truth: a number, or a share such as 10%.",
    numberOrShare,
  ],
  spend_limit: ["Spending limit", "The most that answers and checks may cost together.", number],
  answer_price: ["Price of an answer", "In any currency.", number],
  verification_price: ["Price of an expert's check", "In the same currency.", number],
  confidence: ["Confidence to stop at, in %", "A task closes once crowdd is this sure.", share],
  min_answers: ["Fewest answers on a task", "", number],
  max_answers: ["Most answers on a task", "After so many, it closes as unresolved.", number],
  answer_budget: [
    "Most answers in all",
    "With 0, crowdd buys no more answers, and asks only the expert.",
    number,
  ],
  verification_budget: [
    "Most expert checks",
    "A number, or a share of the tasks such as 5%.",
    numberOrShare,
  ],
  screening: [
    "Bench workers who only guess",
    "They get no more tasks until they have earned another try.",
  ],
};

/** Throws the server's error again, with each setting called what the form calls it. */
export function withFieldTitles(error) {
  // What is in double quotes is the user's own text.
  error.message = error.message.replace(/"[^"]*"|\b[a-z]+(_[a-z]+)+\b/g, (name) =>
    name in FIELDS ? `“${FIELDS[name][0]}”` : name,
  );
  throw error;
}

export function labeled(title, hint, input) {
  const [name, note] = [h("span", title), hint && h("small", hint)];
  return input.type === "checkbox"
    ? h("label.field.check", input, name, note)
    : h("label.field", name, input, note);
}

/** The input for a setting. change() gives {} if it is untouched, and null for the default. */
export function settingField(name, value, placeholder) {
  const [title, hint, type = anything] = FIELDS[name] ?? [name];
  if (typeof value === "boolean") {
    const box = h("input", { type: "checkbox", name, checked: value });
    return {
      element: labeled(title, hint, box),
      change: () => (box.checked === value ? {} : { [name]: box.checked }),
    };
  }
  const text = (given) => (given == null ? "" : type.write(given));
  const input = h(type.tag ?? "input", {
    name,
    inputmode: type.inputmode,
    placeholder: typeof placeholder === "string" ? placeholder : text(placeholder),
    autocomplete: "off",
  });
  input.value = text(value);
  function change() {
    if (input.value === text(value)) return {};
    try {
      return { [name]: input.value.trim() ? type.read(input.value.trim()) : null };
    } catch (error) {
      throw new Error(`${title}: ${error.message}`);
    }
  }
  return { element: labeled(title, hint, input), change };
}

export const changesOf = (fields) => Object.assign({}, ...fields.map((field) => field.change()));
export const fieldGrid = (fields) =>
  h(
    "div.fields",
    fields.map((field) => field.element),
  );
