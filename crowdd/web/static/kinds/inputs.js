// The inputs that the kinds of answer share.

import { h, own, update } from "../core/dom.js";
import { sentence } from "../core/format.js";
import { notice } from "../parts/states.js";

const DIGITS = [..."1234567890"];
const MATCHES_SHOWN = 30;

/** The digit that a key types or, as on a French keyboard, carries. */
export const digitOf = (event) =>
  /^\d$/.test(event.key) ? event.key : event.code.match(/^Digit(\d)$/)?.[1];

export const choiceButton = (key, words, onclick, attributes) =>
  h("button.choice", { type: "button", onclick, ...attributes }, key && h("kbd", key), words);

/** A button for each label, with a digit each, or with a search box if there are too many. */
export function choices(labels, pick, { words = (label) => label, isPicked } = {}) {
  const list = h("div.choices");
  const search =
    labels.length > DIGITS.length &&
    h("input", {
      type: "search",
      autofocus: true,
      placeholder: "Type to find a label",
      "aria-label": "Find a label",
      oninput: draw,
    });
  // A label that is a digit is its own key, since pressing 1 for the grade 0 would mislead.
  const keys = labels.every((label) => /^\d$/.test(label)) ? labels : DIGITS;

  function matches() {
    const typed = search ? search.value.trim().toLowerCase() : "";
    const rank = (label) =>
      label.toLowerCase() === typed ? 0 : label.toLowerCase().startsWith(typed) ? 1 : 2;
    return labels
      .filter((label) => label.toLowerCase().includes(typed))
      .sort((a, b) => rank(a) - rank(b));
  }

  function choose(label) {
    pick(label);
    if (search && isPicked) search.value = "";
    draw();
  }

  function draw() {
    const found = matches();
    const key = (place) => (search ? search.value.trim() && place === 0 && "Enter" : keys[place]);
    const button = (label, place) =>
      choiceButton(key(place) !== label && key(place), own(words(label)), () => choose(label), {
        "data-key": label,
        "aria-pressed": isPicked && String(isPicked(label)),
      });
    const shown = found.filter((label, place) => place < MATCHES_SHOWN || isPicked?.(label));
    update(
      list,
      shown.map(button),
      !found.length && h("p.muted", "No label matches."),
      found.length > shown.length && h("p.muted", "Type to find more."),
    );
  }

  function actionFor(event) {
    if (search) {
      const isSearching = event.key === "Enter" && event.target === search && search.value.trim();
      return isSearching && (() => matches().length && choose(matches()[0]));
    }
    const label = labels[keys.indexOf(digitOf(event))];
    return label !== undefined && (() => choose(label));
  }

  draw();
  return { element: h("div.stack", search, list), actionFor };
}

/** A box to type in. read turns its text into the value, or throws with the reason. */
export function typed(tag, attributes, read, submit) {
  const box = h(tag, {
    autofocus: true,
    autocomplete: "off",
    dir: "auto",
    "aria-label": attributes.placeholder,
    ...attributes,
  });
  const problem = h("div", { role: "alert" });
  function send() {
    try {
      if (!box.value.trim()) throw new Error("Type an answer first.");
      update(problem);
      submit({ value: read(box.value) });
    } catch (error) {
      update(problem, notice("bad", sentence(error.message)));
    }
  }
  return {
    element: h(
      "div.stack",
      h("div.row.typed", box, h("button.primary", { onclick: send }, "Save", h("kbd", "Enter"))),
      problem,
    ),
    actionFor: (event) => event.key === "Enter" && !event.shiftKey && send,
  };
}

/** Proposals, drawn over the task one at a time, to accept or else skip. */
export function proposals(request, drawn, submit) {
  const values = request.proposals ?? [];
  const [subject, element] = [h("div"), h("div.row")];
  let place = 0;
  const accept = () => submit({ value: values[place] });
  const step = (by) => () => draw((place + by + values.length) % values.length);

  function draw(next) {
    place = next;
    const picture = drawn(values[place] ?? []);
    subject.replaceChildren(
      picture ?? h("p.muted", "This task came with nothing to draw on, so skip it."),
    );
    if (!values.length)
      return update(
        element,
        h("p.muted", "No worker has answered this task, so there is nothing to accept."),
      );
    update(
      element,
      h(
        "button.primary",
        { onclick: accept },
        values[place].length ? "This is right" : "Right: there is nothing to mark",
        h("kbd", "Enter"),
      ),
      values.length > 1 &&
        h(
          "div.row.nowrap",
          h("button", { onclick: step(-1), "aria-label": "Previous proposal" }, "←"),
          h("span.muted", `Proposal ${place + 1} of ${values.length}`),
          h("button", { onclick: step(1), "aria-label": "Next proposal" }, "→"),
        ),
    );
  }

  draw(0);
  const actions = { Enter: accept, ArrowLeft: step(-1), ArrowRight: step(1) };
  return { element, subject, actionFor: (event) => values.length > 0 && actions[event.key] };
}

/** One of a few colours, the same for a label wherever it is drawn. */
export const hueOf = (label, labels) => `hue-${Math.max(labels.indexOf(label), 0) % 6}`;
