// Every project, with its figures.

import { api } from "../core/api.js";
import { h, own } from "../core/dom.js";
import { sentence } from "../core/format.js";
import { live } from "../core/live.js";
import { projectLink } from "../core/routes.js";
import { kindOf } from "../kinds/index.js";
import { attention } from "../parts/attention.js";
import { keyFigures, stateBadge } from "../parts/progress.js";
import { empty, notice } from "../parts/states.js";

export function projectsPage({ me, signal }) {
  const mayCreate = me.role === "admin" && !me.project;
  const create = (words) => mayCreate && h("a.button.primary", { href: "#/new" }, words);

  const card = (overview) =>
    h(
      "section.panel.stack.project",
      { "data-key": overview.status.name },
      h(
        "div.row",
        h("h2", h("a", { href: projectLink(overview.status.name) }, own(overview.status.name))),
        stateBadge(overview),
        h("span.muted.last", kindOf(overview.status.kind).title),
      ),
      h("div.figures", keyFigures(overview.status)),
      attention(overview, me),
    );

  function render({ projects, broken }) {
    if (!projects.length && !broken.length) {
      const text =
        "A project is a set of tasks that need labels, with the workers who answer them.";
      return empty("No projects yet", text, create("Create the first one"));
    }
    return [
      broken.map(({ name, message }) =>
        notice("bad", `Project ${name} cannot be read. ${sentence(message)}`),
      ),
      projects.map(card),
    ];
  }

  const list = live({ signal, seconds: 2, load: () => api("GET", "projects"), render });
  return h(
    "div.stack",
    h("div.row.apart", h("h1", "Projects"), create("New project")),
    list.element,
  );
}
