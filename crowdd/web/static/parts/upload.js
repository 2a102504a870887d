// Choosing files to import, with a trial read that shows what the server finds in them.

import { projectApi } from "../core/api.js";
import { h, update } from "../core/dom.js";
import { plural, sentence } from "../core/format.js";
import { labeled } from "./fields.js";
import { notice } from "./states.js";

const FILES = {
  answers: ["Answers", "A table of task, worker and label, or a platform's export."],
  tasks: ["Tasks", "A table of task and text."],
  gold: ["Known true labels", "A table of task and label."],
  predictions: ["A model's predictions", "A table of task, model, label and probability."],
};
const COLUMNS = {
  task_column: "Column of the task",
  worker_column: "Column of the worker",
  label_column: "Column of the label",
};

/** destination() gives the project's name, and the form's other fields. */
export function upload(destination) {
  const found = h("div.stack", { role: "status" });
  const inputs = (titles, attributes) =>
    Object.keys(titles).map((name) => h("input", { name, onchange: preview, ...attributes }));
  const [files, columns] = [inputs(FILES, { type: "file" }), inputs(COLUMNS)];
  const chosen = () => files.filter((input) => input.files.length);
  let latest = 0;

  async function send(extra = {}) {
    const { name, ...fields } = destination();
    const options = Object.fromEntries(
      columns
        .filter((input) => input.value)
        .map(({ name, value }) => [name, name === "label_column" ? value : [value]]),
    );
    const body = new FormData();
    for (const input of chosen()) body.set(input.name, input.files[0]);
    for (const [key, value] of Object.entries({ ...fields, ...extra, options }))
      body.set(key, JSON.stringify(value));
    return projectApi(name).post("import", body);
  }

  async function preview() {
    const turn = ++latest;
    update(found, chosen().length > 0 && notice("info", "Reading…"));
    if (!chosen().length) return;
    const result = await send({ dry_run: true }).then(
      (read) => [
        notice("good", `Found ${describeImport(read)}.`),
        read.notes.map((note) => notice("info", sentence(note))),
      ],
      (error) => notice("bad", sentence(error.message)),
    );
    if (turn === latest) update(found, result);
  }

  const fileFields = files.map((input) => labeled(...FILES[input.name], input));
  const columnFields = columns.map((input) => labeled(COLUMNS[input.name], "", input));
  const element = h(
    "div.stack",
    h("div.fields", fileFields.slice(0, 2)),
    h(
      "details",
      h("summary", "More files, and column names"),
      h("div.fields", fileFields.slice(2), columnFields),
    ),
    found,
  );
  return { element, send, preview, hasFiles: () => chosen().length > 0 };
}

export function describeImport(read) {
  const nouns = {
    answers: "answer",
    tasks: "task",
    workers: "worker",
    gold: "true label",
    predictions: "prediction",
  };
  const parts = Object.entries(nouns)
    .filter(([key]) => read[key])
    .map(([key, noun]) => plural(read[key], noun));
  const labels = read.labels.slice(0, 12).join(", ") + (read.labels.length > 12 ? ", …" : "");
  return (
    (new Intl.ListFormat("en").format(parts) || "nothing") +
    (labels && `, with the labels ${labels}`)
  );
}
