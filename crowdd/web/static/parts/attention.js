// What in a project needs a person, each with the way to deal with it.

import { projectApi } from "../core/api.js";
import { h } from "../core/dom.js";
import { sentence } from "../core/format.js";
import { projectLink } from "../core/routes.js";
import { action, toast } from "./actions.js";
import { notice } from "./states.js";

// For each code: its tone, the words and the tab of its link, and whether that needs an admin.
const REMEDIES = {
  verifications: ["info", "Check them", "expert", true],
  rejects: ["warn", "See why", "rejects"],
  budget: ["warn", "Raise the limit", "settings", true],
  unresolved: ["info", "See them", "tasks?status=unresolved"],
  no_workers: ["warn", "See the workers", "workers"],
  stalled: ["warn", "See the workers", "workers"],
  answers_wanted: ["warn", "Open the settings", "settings", true],
  halted: ["bad"],
};

// Any change of the settings has a halted project try its strategies at once.
const tryAgain = ({ name, paused }) =>
  action("button", "Try again", async () => {
    await projectApi(name).configure({ paused });
    toast("crowdd tries again. If the cause is still there, the project stays halted.");
  });

export function attention({ status, attention: items }, me) {
  return items.map(({ code, message }) => {
    const [tone, words, tab, needsAdmin] = REMEDIES[code] ?? ["warn"];
    const isOffered = words && (!needsAdmin || me.role === "admin");
    return notice(
      tone,
      sentence(message),
      isOffered && h("a.button", { href: projectLink(status.name, tab) }, words),
      code === "halted" && me.role === "admin" && tryAgain(status),
    );
  });
}
