// A project's four figures: progress, spend, proved accuracy and the cost to finish.

import { h } from "../core/dom.js";
import { amount, count, dateTime, exactPercent, percent, plural } from "../core/format.js";
import { badge, bar } from "./figures.js";

const STATES = {
  running: ["info", "Running"],
  paused: ["warn", "Paused"],
  halted: ["bad", "Halted"],
};

// A project that was to buy no answers has not stopped early for want of them.
const isDone = ({ finished, answer_budget, target }) =>
  finished === "done" || (finished === "budget" && answer_budget === 0 && !target);

export function stateBadge({ state, status }) {
  if (state === "running" && !status.owner) return badge("warn", "No daemon");
  if (state === "running" && !status.tasks) return badge("idle", "No tasks yet");
  if (state !== "finished") return badge(...STATES[state]);
  if (status.target?.certified) return badge("good", "Certified");
  return isDone(status) ? badge("good", "Finished") : badge("warn", "Stopped early");
}

/** With the settings, the figures come with their notes. */
export function keyFigures(status, settings) {
  return [progress, spend, accuracy, toFinish].map((figure) => {
    const { title, value, beside, picture, note } = figure(status, settings);
    return h(
      "div.figure",
      h("h3", title),
      h("p", h("b", value), beside && h("span.muted", ` ${beside}`)),
      picture,
      settings && h("small", note),
    );
  });
}

function progress(status) {
  if (status.kind === "concept") {
    const note = `On ${plural(status.tasks, "feature")}, from ${plural(status.workers, "worker")}.`;
    return { title: "Answers", value: count(status.answers), note };
  }
  const { tasks, verified, decided, unresolved, open } = status;
  const parts = [
    ["good", verified, "checked"],
    ["info", decided, "decided"],
    ["warn", unresolved, "unresolved"],
  ];
  const said = [...parts, ["idle", open, "open"]].filter(([, number]) => number);
  return {
    title: "Tasks done",
    value: count(tasks - open),
    beside: `of ${count(tasks)}`,
    picture: bar(parts.map(([tone, number]) => [tone, number / tasks])),
    note: said.map(([tone, number, words]) =>
      h("span.key", h("i", { class: tone }), `${count(number)} ${words}`),
    ),
  };
}

function spend({
  cost,
  spend_limit: limit,
  answer_cost,
  verification_cost,
  spent,
  answer_budget,
  verifications,
}) {
  const budget = answer_budget ? ` of at most ${count(answer_budget)}` : "";
  return {
    title: "Spent",
    value: amount(cost),
    beside: limit == null ? "with no limit" : `of ${amount(limit)}`,
    picture:
      limit != null &&
      bar([
        ["info", answer_cost / limit],
        ["good", verification_cost / limit],
      ]),
    note: [
      h("span.key", h("i.info"), `${amount(answer_cost)} for ${plural(spent, "answer")}${budget}`),
      verifications > 0 &&
        h(
          "span.key",
          h("i.good"),
          `${amount(verification_cost)} for ${plural(verifications, "check")}`,
        ),
    ],
  };
}

function accuracy({ kind, target, audit, probability }) {
  const title = "Accuracy proved";
  if (kind === "concept") {
    const value = probability == null ? "None yet" : percent(probability);
    const note = "For the recommendation, by crowdd's own estimate.";
    return { title: "Chance of being right", value, picture: bar([["info", probability]]), note };
  }
  if (target) {
    return {
      title,
      value: percent(target.proved, 1),
      beside: `of ${exactPercent(target.accuracy)}`,
      picture: bar([["good", target.proved]], target.accuracy),
      note: `At a risk of ${exactPercent(target.risk)}, if ${target.assumption}.${target.certified ? "" : " Most of the proof comes at the end, with the audit."}`,
    };
  }
  if (!audit)
    return {
      title,
      value: "None",
      note: "No audit has checked these labels. Their confidence is crowdd's own estimate.",
    };
  return {
    title,
    value: percent(audit.lower_bound, 1),
    beside: "or more",
    picture: bar([["good", audit.lower_bound]]),
    note: `With 95% confidence, for the labels of ${dateTime(audit.time)}, if the expert is right. ${count(audit.correct)} of ${count(audit.answered)} audited labels were right.`,
  };
}

function toFinish(status, settings) {
  const title = "Cost to finish";
  const { target } = status;
  if (target?.certified || isDone(status))
    return { title, value: "0", note: "Nothing is left to buy." };
  if (target?.cost_to_finish != null) {
    const isOver =
      status.spend_limit != null && status.cost + target.cost_to_finish > status.spend_limit;
    const beside = isOver && "over the limit";
    const note = `A forecast: ${plural(target.answers_to_finish, "more answer")} and ${plural(target.checks_to_finish, "more check")}. It changes as crowdd learns.`;
    return {
      title,
      value: `≈ ${amount(Number(target.cost_to_finish.toPrecision(2)))}`,
      beside,
      note,
    };
  }
  if (target)
    return {
      title,
      value: "Not known",
      note: "There is no plan yet, or the expert has skipped too many tasks.",
    };
  const checks = Math.max(status.verification_budget - status.verifications, 0);
  if (settings && !status.open && status.verifications_requested) {
    const note = `If the budget's last ${plural(checks, "check")} were all used.`;
    return { title, value: `≤ ${amount(checks * settings.verification_price)}`, note };
  }
  if (status.kind === "concept")
    return { title, value: "Not known", note: "crowdd makes no forecast for a concept." };
  if (!settings?.max_answers || !status.open) {
    return {
      title,
      value: "Not known",
      note: "crowdd makes a forecast for a project with an accuracy to prove.",
    };
  }
  const wanted = status.open * settings.max_answers;
  const answers = Math.min(wanted, Math.max((status.answer_budget ?? Infinity) - status.spent, 0));
  const most = answers * settings.answer_price + checks * settings.verification_price;
  const andChecks = checks ? `, with ${plural(checks, "more check")}` : "";
  const note =
    answers < wanted
      ? `If the budget's last ${plural(answers, "answer")} were all bought at the standard price${andChecks}.`
      : `If each open task took ${plural(settings.max_answers, "more answer")} at the standard price${andChecks}. Most take fewer.`;
  return { title, value: `≤ ${amount(most)}`, note };
}
