// A concept project's recommendation, and how likely each feature is to be needed.

import { h, own } from "../core/dom.js";
import { amount, percent } from "../core/format.js";
import { live } from "../core/live.js";
import { projectLink } from "../core/routes.js";
import { concept } from "../kinds/concept.js";
import { badge, bar, legend, panel } from "../parts/figures.js";
import { table } from "../parts/listing.js";

const TONES = { T: "info", DC: "idle", F: "warn" };
const FEATURES_SHOWN = 200;

export function conceptPanel(project) {
  const tones = Object.entries(TONES).filter(
    ([label]) => label !== "DC" || project.settings.dont_care,
  );
  const columns = [
    {
      title: "Feature",
      class: "feature",
      cell: ({ feature }) =>
        h("a", { href: projectLink(project.name, "tasks", { open: feature }) }, own(feature)),
    },
    {
      title: "Probabilities",
      class: "plot",
      cell: ({ probabilities }) => bar(tones.map(([label, tone]) => [tone, probabilities[label]])),
    },
    {
      title: "Likeliest",
      cell: ({ label, probabilities }) => [
        concept.words(label),
        h("span.muted", ` ${percent(probabilities[label])}`),
      ],
    },
    { title: "Cost", class: "number wide", cell: ({ cost }) => amount(cost) },
  ];

  function render({ features, probability, cost, budget }) {
    const chosen = features.filter((feature) => feature.recommended);
    const limit = budget == null ? "" : `, within the budget of ${amount(budget)}`;
    return [
      probability == null
        ? h("p.muted", "There is no recommendation yet.")
        : [
            h(
              "div.row.tight",
              chosen.length
                ? chosen.map(({ feature }) => badge("info", own(feature)))
                : "Leave every feature out.",
            ),
            h(
              "p",
              "It costs ",
              h("b", amount(cost)),
              `${limit}, and has a `,
              h("b", percent(probability)),
              " chance of being right.",
            ),
          ],
      table(columns, features.slice(0, FEATURES_SHOWN), { key: ({ feature }) => feature }),
      features.length > FEATURES_SHOWN &&
        h("a", { href: projectLink(project.name, "tasks") }, "All features"),
      legend(tones.map(([label, tone]) => [tone, concept.words(label)])),
    ];
  }

  return panel(
    "Recommendation",
    null,
    live({ signal: project.signal, seconds: 2, load: () => project.api.get("concept"), render })
      .element,
  );
}
