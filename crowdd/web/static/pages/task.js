// Why one task has its label.

import { h, own } from "../core/dom.js";
import { count, dateTime, decimal, percent, plural, signed } from "../core/format.js";
import { live } from "../core/live.js";
import { dialog } from "../parts/actions.js";
import { content } from "../parts/content.js";
import { badge, bar, facts } from "../parts/figures.js";
import { table } from "../parts/listing.js";

export const STATUSES = {
  open: ["idle", "Open"],
  decided: ["info", "Decided"],
  verified: ["good", "Checked"],
  unresolved: ["warn", "Unresolved"],
};
export const UNCHECKED = "Confidence is crowdd's own estimate. No random audit has checked it yet.";
export const statusBadge = (status) => badge(...STATUSES[status]);

/** A task that nothing is known of has a label all the same, which would only mislead. */
export const isBlank = (result, answers) =>
  !answers && result.status !== "verified" && (result.tie || result.value != null);

const REASONS = {
  confident: "crowdd was sure enough",
  max_answers: "it had the most answers allowed",
  budget: "the budget ran out",
  no_workers: "no worker was left to ask",
  target: "the plan for the ordered accuracy needs no more answers on it",
};
const NOT_COUNTED = {
  retracted: "taken back",
  replaced: "replaced",
  removed: "removed",
  excluded: "worker benched",
};
const LABELS_SHOWN = 7;

export function openTask(project, name) {
  const closed = new AbortController();
  const view = live({
    signal: closed.signal,
    seconds: 3,
    load: async () => ({
      commit: project.overview.commit,
      task: name,
      ...(await project.api.get("task", { task: name })),
    }),
    isCurrent: project.isCurrent,
    render: (task) => explain(project, task),
  });
  const element = dialog(project.signal, "dialog.drawer", own(name), view.element);
  element.addEventListener("close", () => closed.abort());
  return element;
}

function explain({ kind, settings }, task) {
  const { explanation: result } = task;
  // Spans and boxes have a list here, with one probability for each mark.
  const listed = result.details?.probabilities ?? result.probabilities;
  const shares = Array.isArray(listed) ? {} : listed;
  const section = (title, ...children) => h("section.stack.tight", h("h3", title), children);
  if (isBlank(result, result.answers.length + result.predictions.length)) {
    return [
      content(task),
      h("div.row", statusBadge(result.status)),
      h("p.muted", "No one has answered yet, so it has no label."),
    ];
  }
  return [
    content(task, kind.draw?.(result.value, task, settings.labels)),
    h("div.row.apart", h("div.verdict", kind.show(result)), statusBadge(result.status)),
    h("p", why(result)),
    details(kind, result),
    Object.keys(shares).length > 1 &&
      section("How likely each label is", probabilities(kind, shares)),
    section(
      "Answers",
      result.answers.length ? answers(kind, result) : h("p.muted", "No one has answered yet."),
    ),
    result.predictions.length > 0 && section("Models", predictions(kind, result)),
    result.skipped_by.length > 0 &&
      h("p.muted", "Skipped by ", own(result.skipped_by.join(", ")), "."),
    [...result.answers, ...result.predictions].some(({ weight }) => weight != null) &&
      h(
        "small",
        "Weight is how far that answer alone moves the odds of its label: each 0.7 doubles them.",
      ),
    !result.calibrated && result.status !== "verified" && h("small", UNCHECKED),
  ];
}

function why({ status, confidence, tie, decision, in_flight: asked }) {
  if (status === "verified") return "An expert gave this label, and that overrules the crowd.";
  const sure = `crowdd is ${percent(confidence)} sure${tie ? ", and another label is just as likely" : ""}.`;
  if (!decision)
    return `${sure} The task is still open${asked ? `, with ${plural(asked, "more answer")} asked for` : ""}.`;
  return `${sure} The task closed on ${dateTime(decision.time)}, with ${plural(decision.answers, "answer")}${decision.reason in REASONS ? `, because ${REASONS[decision.reason]}` : ""}.`;
}

function details(kind, result) {
  const { mean, interval } = result.details ?? {};
  const entries = [
    ...(kind.facts?.(result) ?? []),
    mean != null && ["Mean grade", decimal(mean, 3)],
    interval && ["Likely range", interval.map((end) => decimal(end)).join(" to ")],
    Boolean(result.tolerance) && [
      "Counts as right within",
      typeof result.tolerance === "string"
        ? result.tolerance
        : offBy(kind, result, result.tolerance),
    ],
  ];
  return entries.some(Boolean) && facts(entries);
}

function probabilities(kind, shares) {
  const likeliest = Object.entries(shares).sort((a, b) => b[1] - a[1]);
  const line = ([label, share]) =>
    h(
      "li",
      h("span.clip", own(kind.words?.(label) ?? label)),
      bar([["info", share]]),
      h("span.number", percent(share, 1)),
    );
  const others = likeliest.length - LABELS_SHOWN;
  return [
    h("ul.chart.three", likeliest.slice(0, LABELS_SHOWN).map(line)),
    others > 0 && h("small", `And ${count(others)} less likely.`),
  ];
}

const weight = {
  title: "Weight",
  class: "number",
  cell: (row) => (row.weight == null ? "" : signed(row.weight)),
};

function offBy(kind, result, distance) {
  const isShare = kind.isOffByShare || typeof result.tolerance === "string";
  return isShare ? `${decimal(distance * 100, 2)}%` : decimal(distance, 3);
}

function answers(kind, result) {
  const said = (row) =>
    row.state === "counts"
      ? kind.show(row)
      : [h("s", kind.show(row)), h("small", NOT_COUNTED[row.state])];
  return table(
    [
      { title: "Worker", cell: (row) => own(row.worker) },
      { title: "Said", cell: said },
      { title: "Quality", class: "number", cell: (row) => percent(row.worker_quality) },
      result.answers.some((row) => row.weight != null) && weight,
      result.answers.some((row) => row.distance != null) && {
        title: "Off by",
        class: "number",
        cell: (row) => row.distance != null && offBy(kind, result, row.distance),
      },
    ],
    result.answers,
  );
}

function predictions(kind, result) {
  return table(
    [
      { title: "Model", cell: (row) => own(row.model) },
      {
        title: "Said",
        cell: (row) => [
          kind.show(row),
          row.stated != null && h("span.muted", ` ${percent(row.stated)}`),
        ],
      },
      {
        title: "Accuracy",
        class: "number",
        cell: (row) => (row.accuracy == null ? "Not known" : percent(row.accuracy)),
      },
      weight,
    ],
    result.predictions,
  );
}
