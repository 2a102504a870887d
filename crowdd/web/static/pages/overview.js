// A project at a glance: its figures, what needs a person, the crowd and the results.

import { h, own, update } from "../core/dom.js";
import { count, exactPercent, percent, plural } from "../core/format.js";
import { live } from "../core/live.js";
import { projectLink } from "../core/routes.js";
import { action, askFirst, toast } from "../parts/actions.js";
import { attention } from "../parts/attention.js";
import { facts, panel } from "../parts/figures.js";
import { keyFigures } from "../parts/progress.js";
import { empty, notice } from "../parts/states.js";
import { describeImport, upload } from "../parts/upload.js";
import { conceptPanel } from "./concept.js";
import { accuracyBar, standingBadge } from "./workers.js";

const WORKERS_SHOWN = 12;

export function overviewTab(project) {
  const [top, side] = [h("div.stack"), h("div.stack")];
  const main = project.kind.name === "concept" ? conceptPanel(project) : crowdPanel(project);
  const columns = h("div.columns", main, side);
  project.onChange = () => {
    const { status } = project.overview;
    columns.hidden = !status.tasks;
    update(
      top,
      h(
        "div.stack",
        status.target?.certified && certified(project),
        attention(project.overview, project.me),
      ),
      status.tasks
        ? h("div.figures.cards", keyFigures(status, project.settings))
        : noTasks(project),
    );
    update(side, activity(status), results(project));
  };
  project.onChange();
  return h("div.stack", top, columns);
}

function certified(project) {
  const { target, tasks } = project.overview.status;
  const promise = `Certified: at least ${exactPercent(target.accuracy)} of the ${count(tasks)} labels are right, if ${target.assumption}. The chance of a false certificate is at most ${exactPercent(target.risk)}.`;
  return notice(
    "good",
    promise,
    action("button", "Download the certificate", () => project.api.download("certificate")),
  );
}

function noTasks(project) {
  const address = new URL(`v1/projects/${project.name}/events`, location.href).href;
  const text = [
    "Import a file, or have your platform send tasks and answers to ",
    h("code", address),
  ];
  return h("div.panel", empty("No tasks yet", text, importButton(project, "button.primary")));
}

function importButton(project, selector) {
  function onclick() {
    const files = upload(() => ({ name: project.name }));
    async function work() {
      if (!files.hasFiles()) throw new Error("Choose a file first.");
      toast(`Imported ${describeImport(await files.send())}.`);
    }
    askFirst(project.signal, {
      title: "Import files",
      body: files.element,
      button: "Import",
      work,
    });
  }
  return project.isAdmin && h(selector, { onclick }, "Import files");
}

function activity(status) {
  return panel(
    "Right now",
    null,
    facts([
      ["Questions out with workers", count(status.in_flight)],
      ["Checks waiting for an expert", count(status.verifications_requested)],
      ["Workers benched", `${count(status.benched + status.excluded)} of ${count(status.workers)}`],
      status.lag > 1 && ["Batches of events still to read", count(status.lag)],
    ]),
  );
}

function results(project) {
  const { target } = project.overview.status;
  const download = (title, path, format) =>
    action("button", title, () => project.api.download(path, { format }));
  return panel(
    "Files",
    null,
    h(
      "p.muted",
      target && !target.certified
        ? "You can download the best labels so far. They are not certified yet."
        : "Download each task's best label, with its confidence.",
    ),
    h(
      "div.row",
      download("Labels as CSV", "labels", "csv"),
      download("Labels for Excel", "labels", "xlsx"),
      download("Every answer", "answers", "csv"),
      importButton(project, "button"),
    ),
  );
}

function crowdPanel(project) {
  const line = (worker) =>
    h(
      "li",
      { "data-key": worker.worker },
      h(
        "a.clip",
        { href: projectLink(project.name, "workers", { search: worker.worker }) },
        own(worker.worker),
      ),
      accuracyBar(worker),
      h("span.number", percent(worker.accuracy)),
      h(
        "span.number",
        worker.benched ? standingBadge(worker) : h("span.muted", plural(worker.answers, "answer")),
      ),
    );
  function render({ workers, total }) {
    const active = workers
      .filter((worker) => worker.answers)
      .sort((a, b) => b.accuracy - a.accuracy);
    if (!active.length) return h("p.muted", "No one has answered yet.");
    const which = total > WORKERS_SHOWN ? `the ${active.length} busiest workers` : "each worker";
    return [
      h("ul.chart", active.map(line)),
      h("small", `The estimated accuracy of ${which}, with its likely range.`),
    ];
  }
  const load = () =>
    project.api.get("workers", { limit: WORKERS_SHOWN, sort: "answers", descending: true });
  const chart = live({
    signal: project.signal,
    seconds: 3,
    load,
    render,
    isCurrent: project.isCurrent,
  });
  return panel(
    "The crowd",
    h("a", { href: projectLink(project.name, "workers") }, "All workers"),
    chart.element,
  );
}
