// The fields that say how to read a file. The server's messages call them by their flags.

import { h } from "../core/dom.js";
import { KINDS } from "../kinds/index.js";
import { labeled } from "./fields.js";

const text = { make: () => h("input"), read: ({ value }) => value };
const lines = {
  make: () => h("textarea.short", { rows: 1 }),
  read: ({ value }) => value && value.split("\n").filter(Boolean),
};
const tick = { make: () => h("input", { type: "checkbox" }), read: ({ checked }) => checked };

// The first few always show. Each of the others appears once a message has advised it.
const ALWAYS_SHOWN = 3;
const OPTIONS = {
  task_column: ["Column of the task", lines, "If it takes several, one on each line."],
  worker_column: ["Column of the worker", lines, "Or each worker's column, one on each line."],
  label_column: ["Column of the label", text],
  left_column: ["Column of the left item", text],
  right_column: ["Column of the right item", text],
  votes_column: ["Column that lists the votes", text],
  question: ["Question", text],
  where: ["Only rows with", lines, "As COLUMN=VALUE, one on each line."],
  no_answer: ["Values that are no answer", lines, "One on each line, or '' for none."],
  header: ["Names for the columns", text, "In their order, with commas between them."],
  sheet: ["Sheet", text],
  format: ["Format", text],
  encoding: ["Encoding", text],
  gold_encoding: ["Encoding of the true labels", text],
  wide: ["A column for each worker", tick],
  row_per_worker: ["A row for each worker", tick],
  allow_repeats: ["Workers answered again", tick],
  keep_test_runs: ["Count test runs", tick],
  ignore_gold: ["Leave out its true labels", tick],
  ignore_predictions: ["Leave out its predictions", tick],
};
const SETTINGS = { kind: ["Kind of answer"], labels: ["Labels"] };

// A flag's value, quoted as for a shell, unless the sentence just goes on.
const VALUE = String.raw`(?:'[^']*'|(?!(?:if|or|and|to)\b|--)\S*[^\s,;.])`;
// What is in double quotes is the user's own text. After these words, flags come with their values.
const ADVICE = new RegExp(
  String.raw`"[^"]*"|\b([Pp]ass|as with|probably as) (--[a-z-]+(?: ${VALUE})?(?: --[a-z-]+ ${VALUE})*)|--([a-z-]+)`,
  "g",
);
const nameOf = (flag) => flag.replaceAll("-", "_");

/** The message with the fields' titles for its flags. others has more titles, as OPTIONS does. */
export function inFormWords(message, others) {
  const fields = { ...OPTIONS, ...SETTINGS, ...others };
  const title = (flag) => (nameOf(flag) in fields ? `“${fields[nameOf(flag)][0]}”` : `--${flag}`);

  function steps(flags) {
    const given = {};
    for (const [, flag, value] of flags.matchAll(`--([a-z-]+)(?: (${VALUE}))?`)) {
      const words = KINDS.find(({ name }) => flag === "kind" && name === value)?.title ?? value;
      (given[flag] ??= []).push(words && `“${words.replace(/^'(.+)'$/, "$1")}”`);
    }
    const step = ([flag, values]) =>
      values[0] ? `set ${title(flag)} to ${values.join(" and ")}` : `${verb(flag)} ${title(flag)}`;
    return Object.entries(given).map(step).join(", and ");
  }
  const verb = (flag) => (fields[nameOf(flag)]?.[1] === tick ? "tick" : "fill in");

  return message
    .replace("as labels in a --config file", "with --labels")
    .replace("repeat --worker-column", "list them in --worker-column")
    .replace(ADVICE, (whole, lead, flags, flag) => {
      if (!lead) return flag ? title(flag) : whole;
      const advice = steps(flags);
      if (lead === "Pass") return advice[0].toUpperCase() + advice.slice(1);
      return { pass: "", "as with": "for example ", "probably as": "so probably " }[lead] + advice;
    });
}

export function readingOptions(oninput) {
  const fields = Object.entries(OPTIONS).map(([name, [title, type, hint]], place) => {
    const input = Object.assign(type.make(), { name, oninput });
    const element = Object.assign(labeled(title, hint, input), { hidden: place >= ALWAYS_SHOWN });
    return { name, element, read: () => type.read(input) };
  });
  const element = h(
    "details",
    h("summary", "How to read the files"),
    h(
      "div.fields",
      fields.map((field) => field.element),
    ),
  );

  function values() {
    const given = Object.fromEntries(
      fields.map(({ name, read }) => [name, read()]).filter(([, value]) => value),
    );
    if (given.no_answer) given.no_answer = given.no_answer.map((each) => each.replace(/^''$/, ""));
    return given;
  }

  /** Shows the fields that a message advises. */
  function reveal(message) {
    const advised = [...message.matchAll(/--([a-z-]+)/g)].map(([, flag]) => nameOf(flag));
    for (const field of fields.filter(({ name }) => advised.includes(name))) {
      field.element.hidden = false;
      element.open = true;
    }
  }

  return { element, values, reveal };
}
