// Creating a project, from a form or from files.

import { api } from "../core/api.js";
import { h } from "../core/dom.js";
import { projectLink } from "../core/routes.js";
import { KINDS, kindOf } from "../kinds/index.js";
import { form, toast } from "../parts/actions.js";
import { changesOf, fieldGrid, labeled, settingField, withFieldTitles } from "../parts/fields.js";
import { panel } from "../parts/figures.js";
import { describeImport, upload } from "../parts/upload.js";

export function newProjectPage() {
  const name = h("input", {
    name: "name",
    required: true,
    autofocus: true,
    autocomplete: "off",
    autocapitalize: "off",
  });
  const kind = h(
    "select",
    { name: "kind", onchange: showKind },
    KINDS.map((each) => h("option", { value: each.name }, each.title)),
  );
  const kindField = labeled("Kind of answer", " ", kind);
  const lists = { labels: settingField("labels"), features: settingField("feature_names") };
  const quality = {
    target_accuracy: settingField("target_accuracy"),
    tolerance: settingField("tolerance"),
  };
  const prices = [
    settingField("spend_limit"),
    settingField("answer_price", null, 1),
    settingField("verification_price", null, 10),
  ];

  const noMoreAnswers = h("input", { type: "checkbox" });
  const optional = Object.values({ ...lists, ...quality });

  function applying() {
    const { list, lacks = [] } = kindOf(kind.value);
    return [
      lists[list],
      ...Object.keys(quality).map((key) => !lacks.includes(key) && quality[key]),
    ].filter(Boolean);
  }

  function settings() {
    const { feature_names: features, ...others } = changesOf([...applying(), ...prices]);
    const answer_budget = noMoreAnswers.checked ? 0 : undefined;
    // Only while no kind is named does the server say that a file looks like another kind.
    const named = kind.value === "labeling" ? undefined : kind.value;
    return { kind: named, features, answer_budget, ...others };
  }
  // A trial read needs a name too, and the files may be chosen first.
  const files = upload(() => ({
    name: name.value.trim() || "unnamed",
    create: true,
    settings: settings(),
  }));

  function showKind() {
    for (const field of optional) field.element.hidden = !applying().includes(field);
    kindField.querySelector("small").textContent = kindOf(kind.value).about;
    files.preview();
  }

  async function submit() {
    const wanted = name.value.trim();
    if (!wanted) throw new Error("Give the project a name.");
    await create(wanted).catch(withFieldTitles);
    location.hash = projectLink(wanted);
  }

  async function create(wanted) {
    if (files.hasFiles()) toast(`Imported ${describeImport(await files.send())}.`);
    else await api("POST", "projects", { body: { name: wanted, settings: settings() } });
  }

  // A trial read goes by the labels, so it is made again when they change.
  lists.labels.element.oninput = files.previewSoon;
  showKind();
  return h(
    "div.stack.narrow",
    h("div", h("a.back", { href: "#/" }, "Projects"), h("h1", "New project")),
    form(
      submit,
      panel(
        "What to ask",
        null,
        h(
          "div.fields",
          labeled("Name", "Letters, digits and dashes, with no spaces.", name),
          kindField,
        ),
        lists.labels.element,
        lists.features.element,
      ),
      panel(
        "Start from files",
        h("span.muted", "Optional"),
        h("p.muted", "With a file of answers, you can leave the labels empty."),
        files.element,
        labeled(
          "No more answers will come",
          "crowdd works with those in the file, and asks only the expert.",
          noMoreAnswers,
        ),
      ),
      panel(
        "Quality and cost",
        h("span.muted", "Optional"),
        fieldGrid([...Object.values(quality), ...prices]),
      ),
      h("div.row", h("button.primary", "Create project"), h("a.button", { href: "#/" }, "Cancel")),
    ),
  );
}
