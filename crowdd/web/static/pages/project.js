// What all of a project's pages share: its name, state and tabs.

import { projectApi } from "../core/api.js";
import { h, own } from "../core/dom.js";
import { live } from "../core/live.js";
import { projectLink } from "../core/routes.js";
import { kindOf } from "../kinds/index.js";
import { action, toast } from "../parts/actions.js";
import { stateBadge } from "../parts/progress.js";
import { overviewTab } from "./overview.js";
import { rejectsTab } from "./rejects.js";
import { settingsTab } from "./settings.js";
import { tasksTab } from "./tasks.js";
import { workersTab } from "./workers.js";

const TABS = {
  overview: ["Overview", overviewTab],
  tasks: ["Tasks", tasksTab],
  workers: ["Workers", workersTab],
  rejects: ["Rejects", rejectsTab],
  settings: ["Settings", settingsTab],
};

export async function projectPage({ name, tab, query, me, signal }) {
  const api = projectApi(name);
  const [overview, { settings, changed }] = await Promise.all([
    api.get("overview"),
    api.get("settings"),
  ]);
  const project = {
    name,
    me,
    signal,
    api,
    overview,
    settings,
    changed,
    kind: kindOf(overview.status.kind),
    isAdmin: me.role === "admin",
    maySend: me.role === "admin" || me.role === "platform",
    isCurrent: (data) => data.commit === project.overview.commit,
    onChange: () => {},
  };
  const shown = Object.hasOwn(TABS, tab) ? tab : "overview";

  async function load() {
    project.overview = await api.get("overview");
    project.onChange();
    return project.overview;
  }

  async function setPaused(paused) {
    await api.configure({ paused });
    toast(
      paused
        ? "Paused. No more questions go out, and answers that still come in count."
        : "Resumed.",
    );
  }

  function tabLink([key, [title]]) {
    const current = key === shown && "page";
    const needsCare =
      key === "rejects" && project.overview.attention.some(({ code }) => code === "rejects");
    return h(
      "a",
      { href: projectLink(name, key), "aria-current": current },
      title,
      needsCare && h("i.dot"),
    );
  }

  function heading(latest) {
    const { paused } = latest.status;
    return [
      h(
        "div.row.apart.bottom",
        h(
          "div",
          h("a.back", { href: "#/" }, "Projects"),
          h("div.row", h("h1", own(name)), stateBadge(latest)),
        ),
        project.isAdmin &&
          h(
            "div.row",
            action("button", paused ? "Resume" : "Pause", () => setPaused(!paused)),
            h("a.button", { href: projectLink(name, "expert") }, "Expert's screen"),
          ),
      ),
      h("nav.tabs", { "aria-label": "This project" }, Object.entries(TABS).map(tabLink)),
    ];
  }

  const head = live({ signal, seconds: 1, load, render: heading, initial: overview });
  return h("div.stack", head.element, await TABS[shown][1](project, query));
}
