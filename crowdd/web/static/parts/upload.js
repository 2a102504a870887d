// Choosing files to import, with a trial read that shows what the server finds in them.

import { projectApi } from "../core/api.js";
import { h, update } from "../core/dom.js";
import { plural, sentence } from "../core/format.js";
import { labeled } from "./fields.js";
import { inFormWords, readingOptions } from "./reading_options.js";
import { notice } from "./states.js";

const LABELS_SHOWN = 12;
const TYPING_PAUSE_MS = 600;
const FILES = {
  answers: ["Answers", "A table of task, worker and label, or a platform's export."],
  tasks: ["Tasks", "A table of task and text, or of task and an image's address."],
  gold: ["Known true labels", "A table of task and label."],
  predictions: ["A model's predictions", "A table of task, model, label and probability."],
};

/** destination() gives the project's name, and the form's other fields. */
export function upload(destination) {
  const found = h("div.stack", { role: "status" });
  const files = Object.keys(FILES).map((name) =>
    h("input", { type: "file", name, onchange: preview }),
  );
  const reading = readingOptions(previewSoon);
  const chosen = () => files.filter((input) => input.files.length);
  let latest = 0;
  let timer;

  async function send(extra = {}) {
    const { name, ...fields } = destination();
    const options = reading.values();
    const body = new FormData();
    for (const input of chosen()) body.set(input.name, input.files[0]);
    for (const [key, value] of Object.entries({ ...fields, ...extra, options }))
      body.set(key, JSON.stringify(value));
    try {
      const read = await projectApi(name).post("import", body);
      return { ...read, notes: read.notes.map(reworded) };
    } catch (error) {
      throw Object.assign(error, { message: reworded(error.message) });
    }
  }

  function reworded(message) {
    reading.reveal(message);
    // At the start of a sentence, a file's name would get a capital.
    const isAboutFile = chosen().some((input) => message.startsWith(input.files[0].name));
    return (isAboutFile ? "The file " : "") + inFormWords(message, FILES);
  }

  // A read on leaving a field would move the button that is being clicked.
  function previewSoon() {
    clearTimeout(timer);
    timer = setTimeout(preview, TYPING_PAUSE_MS);
  }

  async function preview() {
    clearTimeout(timer);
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
  const element = h(
    "div.stack",
    h("div.fields", fileFields.slice(0, 2)),
    h("details", h("summary", "More files"), h("div.fields", fileFields.slice(2))),
    found,
    reading.element,
  );
  return { element, send, preview, previewSoon, hasFiles: () => chosen().length > 0 };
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
  const more = read.labels.length - LABELS_SHOWN;
  const labels = read.labels.slice(0, LABELS_SHOWN).join(", ") + (more > 0 ? ` and ${more} more` : "");
  return (
    (new Intl.ListFormat("en").format(parts) || "nothing") +
    (labels && `, with the labels ${labels}`)
  );
}
