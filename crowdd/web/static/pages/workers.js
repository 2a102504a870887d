// A project's workers with the evidence on each, their pay, and the models beside them.

import { h, own } from "../core/dom.js";
import { count, decimal, percent, plural, sentence, signed } from "../core/format.js";
import { live } from "../core/live.js";
import { askFirst, dialog, form, toast } from "../parts/actions.js";
import { labeled } from "../parts/fields.js";
import { badge, facts, interval, panel } from "../parts/figures.js";
import { Listing, table } from "../parts/listing.js";
import { empty, notice } from "../parts/states.js";

const STANDINGS = [
  ["", "Everyone"],
  ["active", "Working"],
  ["benched", "Benched by crowdd"],
  ["excluded", "Benched by hand"],
];
const BENCH_REASONS = { guessing: "Guessing", price: "Too dear", selector: "Benched" };

export const accuracyBar = ({ low, accuracy, high, benched }) =>
  interval(low, accuracy, high, benched ? "warn" : "info");

export function standingBadge({ excluded, benching }) {
  if (excluded) return badge("bad", "Benched by hand");
  return benching ? badge("warn", "Benched") : badge("idle", "Working");
}

export function workersTab(project, query) {
  const accuracy = (row) =>
    row.answers
      ? h("div.measure", h("span.number", percent(row.accuracy)), accuracyBar(row))
      : h("span.muted", "Not known");
  const columns = [
    { title: "Worker", sort: "worker", cell: (row) => h("button.link", own(row.worker)) },
    { title: "Accuracy", sort: "accuracy", class: "plot", cell: accuracy },
    { title: "Answers", sort: "answers", class: "number", cell: (row) => count(row.answers) },
    { title: "Standing", cell: standingBadge },
    {
      title: "Note",
      class: "wide muted",
      cell: (row) =>
        row.benching
          ? BENCH_REASONS[row.benching.reason]
          : row.confusions[0] && confusion(project, row.confusions[0]),
    },
  ];
  const listing = new Listing(
    project,
    { sort: "answers", descending: "true", ...query },
    "workers",
    (page) => {
      const onOpen = (worker) => openWorker(project, worker);
      if (page.total)
        return listing.page(columns, page.workers, page, { key: (row) => row.worker, onOpen });
      return project.overview.status.workers
        ? empty("No worker matches", "Try another name, or show everyone.")
        : empty("No workers yet", "They appear here once they ask for work or give an answer.");
    },
  );
  return h(
    "div.stack",
    h(
      "div.row.filters",
      listing.search("Search workers"),
      listing.filter("standing", "Standing", STANDINGS),
      h("button", { onclick: () => askForPay(project) }, "Download pay"),
    ),
    listing.view.element,
    project.kind.name === "labeling" && models(project),
  );
}

function confusion({ kind }, [truth, said, share]) {
  const words = (label) => h("b", own(kind.words?.(label) ?? label));
  return ["Says ", words(said), " for ", words(truth), `, ${percent(share)} of the time`];
}

function openWorker(project, worker) {
  const isOut = worker.excluded || worker.benched;
  async function submit() {
    await project.api.post(isOut ? "workers/restore" : "workers/exclude", {
      worker: worker.worker,
    });
    element.close();
    toast(`${isOut ? "Restored" : "Benched"} ${worker.worker}.`);
  }
  const effect = isOut
    ? "Once restored, they get tasks again and their answers count."
    : "Once benched by hand, they get no more tasks and their answers stop counting. Nothing is deleted, and you can restore them.";
  const element = dialog(
    project.signal,
    "dialog.drawer",
    own(worker.worker),
    h("div.row", standingBadge(worker)),
    worker.benching && notice("warn", worker.benching.evidence),
    worker.excluded
      ? h("p.muted", "Their answers do not count, so their accuracy is not estimated.")
      : evidence(project, worker),
    project.maySend &&
      form(
        submit,
        h("p.muted", effect),
        h("div.row", isOut ? h("button.primary", "Restore") : h("button.danger", "Bench")),
      ),
  );
}

function evidence(project, worker) {
  if (!worker.answers) return h("p.muted", "They have given no answer yet.");
  return [
    h(
      "p",
      "About ",
      h("b", percent(worker.accuracy)),
      ` right over ${plural(worker.answers, "answer")}, and very likely between ${percent(worker.low)} and ${percent(worker.high)}.`,
    ),
    accuracyBar(worker),
    h("small", "This compares their answers with the expert's checks and with the other workers."),
    worker.types &&
      facts(
        Object.entries(worker.types).map(([type, share]) => [
          ["Chance of being ", own(type)],
          percent(share),
        ]),
      ),
    worker.traits &&
      facts(
        Object.entries(worker.traits).map(([trait, value]) => [
          sentence(trait.replaceAll("_", " ")).slice(0, -1),
          decimal(value, 3),
        ]),
      ),
    worker.confusions.length > 0 &&
      h(
        "section.stack.tight",
        h("h3", "Usual mistakes"),
        worker.confusions.map((each) => h("p", confusion(project, each))),
      ),
  ];
}

function askForPay(project) {
  const [first, last] = [h("input", { type: "date" }), h("input", { type: "date" })];
  const format = h(
    "select",
    h("option", { value: "csv" }, "CSV"),
    h("option", { value: "xlsx" }, "Excel"),
  );
  function midnight(input, daysLater) {
    if (!input.value) return null;
    const day = new Date(`${input.value}T00:00`);
    return day.setDate(day.getDate() + daysLater) / 1000;
  }
  askFirst(project.signal, {
    title: "Download pay",
    body: [
      h(
        "p.muted",
        "What each worker is owed. Days are in your time zone. Leave them empty for the whole project.",
      ),
      h(
        "div.fields",
        labeled("First day", "", first),
        labeled("Last day", "", last),
        labeled("Format", "", format),
      ),
    ],
    button: "Download",
    work: () =>
      project.api.download("payouts", {
        since: midnight(first, 0),
        until: midnight(last, 1),
        format: format.value,
      }),
  });
}

function models(project) {
  const columns = [
    { title: "Model", cell: (row) => own(row.model) },
    {
      title: "Accuracy",
      class: "number",
      cell: (row) => (row.accuracy == null ? "Not known" : percent(row.accuracy)),
    },
    { title: "Predictions", class: "number wide", cell: (row) => count(row.predictions) },
    { title: "Seen by people", class: "number wide", cell: (row) => count(row.checked) },
    { title: "Weight", class: "number", cell: (row) => signed(row.weight) },
    {
      title: "Standing",
      cell: (row) => (row.trusted ? badge("good", "Counts") : badge("idle", "On trial")),
    },
  ];
  const note =
    "A model counts once people's answers have shown that it helps. Each 0.7 of weight doubles the odds of its label.";
  const render = ({ models: rows }) =>
    rows.length > 0 &&
    panel("Models", null, table(columns, rows, { key: (row) => row.model }), h("small", note));
  const load = async () => ({
    commit: project.overview.commit,
    ...(await project.api.get("models")),
  });
  const view = live({
    signal: project.signal,
    seconds: 10,
    load,
    render,
    isCurrent: project.isCurrent,
    initial: { models: [] },
  });
  view.refresh();
  return view.element;
}
