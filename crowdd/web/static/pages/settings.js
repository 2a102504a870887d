// Changing a project's settings, and deleting it.

import { api } from "../core/api.js";
import { h, own } from "../core/dom.js";
import { askFirst, form, toast } from "../parts/actions.js";
import { changesOf, fieldGrid, labeled, settingField, withFieldTitles } from "../parts/fields.js";
import { panel } from "../parts/figures.js";
import { notice } from "../parts/states.js";

const GROUPS = {
  "Quality and cost": [
    "target_accuracy",
    "spend_limit",
    "answer_price",
    "verification_price",
    "tolerance",
  ],
  "When to stop asking": [
    "confidence",
    "min_answers",
    "max_answers",
    "answer_budget",
    "verification_budget",
  ],
  "Labels and workers": ["labels", "screening"],
};
const SET_ELSEWHERE = ["kind", "paused", "renamed_labels"];
const CONCEPT_ONLY = ["features", "dont_care", "constraints", "expert_types"];
// With an accuracy to prove, these have no default of their own.
const PLANNED = ["confidence", "min_answers", "verification_budget"];

export async function settingsTab(project) {
  // The settings in force leave out those that have no value.
  const { schema } = await api("GET", "settings-schema");
  const everyName = Object.keys(schema.$defs.Settings.properties);
  const holder = h("div.stack.narrow.left");
  const show = () =>
    holder.replaceChildren(
      ...[settingsForm(project, everyName, show), project.isAdmin && deletion(project)].filter(
        Boolean,
      ),
    );
  show();
  return holder;
}

function settingsForm(project, everyName, saved) {
  const { settings, changed, kind } = project;
  const unused = [
    ...SET_ELSEWHERE,
    ...(kind.lacks ?? []),
    ...(kind.list === "features" ? [] : CONCEPT_ONLY),
    kind.list !== "labels" && "labels",
  ];
  const fields = [];
  const isPlanned = (name) => settings.target_accuracy != null && PLANNED.includes(name);
  function grid(names) {
    // A default shows as a placeholder, since some settings act differently once they are given.
    const field = (name) =>
      name in changed || typeof settings[name] === "boolean"
        ? settingField(name, settings[name])
        : settingField(name, null, isPlanned(name) ? "crowdd decides" : settings[name]);
    const made = names.filter((name) => !unused.includes(name)).map(field);
    fields.push(...made);
    return fieldGrid(made);
  }

  async function submit() {
    const changes = changesOf(fields);
    if (!Object.keys(changes).length) return toast("Nothing was changed.");
    Object.assign(project, await project.api.configure(changes).catch(withFieldTitles));
    toast("Saved. The change applies to all tasks at once.");
    saved();
  }

  const others = everyName.filter((name) => !Object.values(GROUPS).flat().includes(name));
  return form(
    submit,
    project.isAdmin
      ? h("p.muted", "An empty field has its default.")
      : notice("info", "Only an admin can change the settings."),
    h(
      "fieldset.stack",
      { disabled: !project.isAdmin },
      Object.entries(GROUPS).map(([title, names]) => panel(title, null, grid(names))),
      h(
        "details.panel",
        h("summary", "All other settings"),
        h("p.muted", "These have the names that the manual gives them. Lists and tables are JSON."),
        grid(others),
      ),
    ),
    project.isAdmin && h("div.row", h("button.primary", "Save changes")),
  );
}

function deletion(project) {
  function onclick() {
    const typed = h("input", { autocomplete: "off", autocapitalize: "off", autofocus: true });
    async function work() {
      if (typed.value.trim() !== project.name) throw new Error("That is not the project's name.");
      await project.api.remove();
      location.hash = "#/";
      toast(`Deleted ${project.name}.`);
    }
    const body = [
      h("p", "Every answer and label is deleted, and cannot be brought back."),
      labeled(["Type ", h("code", project.name), " to confirm"], "", typed),
    ];
    askFirst(project.signal, {
      title: ["Delete ", own(project.name), "?"],
      body,
      button: "Delete",
      danger: true,
      work,
    });
  }
  return panel("Delete this project", h("button.danger", { onclick }, "Delete…"));
}
