// A project's tasks, to search, filter and open.

import { h, own } from "../core/dom.js";
import { count, percent } from "../core/format.js";
import { rememberQuery } from "../core/routes.js";
import { textOf, thumbnail } from "../parts/content.js";
import { bar } from "../parts/figures.js";
import { Listing } from "../parts/listing.js";
import { empty } from "../parts/states.js";
import { STATUSES, UNCHECKED, isBlank, openTask, statusBadge } from "./task.js";

const DOUBTS = [
  ["", "Any confidence"],
  ["0.9", "Up to 90% sure"],
  ["0.7", "Up to 70% sure"],
  ["0.5", "Up to 50% sure"],
];

export function tasksTab(project, query) {
  const { kind } = project;

  function open({ task }) {
    const remember = (name) =>
      project.signal.aborted || rememberQuery(Object.assign(query, { open: name }));
    remember(task);
    openTask(project, task).addEventListener("close", () => remember(null));
  }

  const name = (row) =>
    h(
      "div.row.nowrap",
      thumbnail(row),
      h(
        "div.clip",
        h("button.link", own(row.task)),
        textOf(row) && h("small.clip", { dir: "auto" }, textOf(row)),
      ),
    );
  const columns = [
    { title: "Task", sort: "task", class: "main", cell: name },
    {
      title: kind.choices ? "Label" : "Result",
      sort: "label",
      cell: (row) =>
        isBlank(row, row.answers) ? h("span.muted", "None yet") : h("div.brief", kind.show(row)),
    },
    {
      title: "Confidence",
      sort: "confidence",
      cell: (row) =>
        !isBlank(row, row.answers) &&
        h(
          "div.measure",
          h("span.number", percent(row.confidence)),
          bar([["info", row.confidence]]),
        ),
    },
    { title: "Answers", sort: "answers", class: "number wide", cell: (row) => count(row.answers) },
    { title: "Status", class: "wide", cell: (row) => statusBadge(row.status) },
  ];

  const listing = new Listing(project, query, "tasks", (page) => {
    if (page.total) {
      const table = listing.page(columns, page.tasks, page, {
        key: (row) => row.task,
        onOpen: open,
      });
      return [table, !page.calibrated && h("small", UNCHECKED)];
    }
    return project.overview.status.tasks
      ? empty("No task matches", "Try other words, or fewer filters.")
      : empty(
          "No tasks yet",
          "They appear here as your platform sends them, or once you import a file.",
        );
  });

  if (query.open) open({ task: query.open });
  const labels = kind.choices?.(project.settings) ?? [];
  return h(
    "div.stack",
    h(
      "div.row.filters",
      listing.search("Search names and text"),
      listing.filter("status", "Status", [
        ["", "Any status"],
        ...Object.entries(STATUSES).map(([key, [, words]]) => [key, words]),
      ]),
      labels.length > 0 &&
        listing.filter("label", "Label", [
          ["", "Any label"],
          ...labels.map((label) => [label, kind.words?.(label) ?? label]),
        ]),
      listing.filter("max_confidence", "Confidence", DOUBTS),
    ),
    listing.view.element,
  );
}
