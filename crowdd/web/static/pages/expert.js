// The expert's screen: one request at a time, answered from the keyboard.

import { api, projectApi } from "../core/api.js";
import { h, own, update } from "../core/dom.js";
import { count, plural, sentence } from "../core/format.js";
import { live, repeat } from "../core/live.js";
import { projectLink } from "../core/routes.js";
import { kindOf } from "../kinds/index.js";
import { content, imageOf } from "../parts/content.js";
import { empty, notice } from "../parts/states.js";

// Holding a few requests makes the next one instant. More would keep them from other experts.
const HELD_REQUESTS = 3;
const IDLE_POLL_SECONDS = 1;

export function expertHome({ signal }) {
  function render({ projects }) {
    if (!projects.length)
      return empty("No projects yet", "There is nothing to check until someone creates one.");
    if (projects.length === 1 && !signal.aborted)
      location.replace(projectLink(projects[0], "expert"));
    return projects.map((name) =>
      h("section.panel.project", h("h2", h("a", { href: projectLink(name, "expert") }, own(name)))),
    );
  }
  return h(
    "div.stack.narrow",
    h("h1", "Choose a project to check"),
    live({ signal, seconds: 5, load: () => api("GET", "me"), render }).element,
  );
}

export async function expertPage({ name, me, signal }) {
  const screen = new ExpertScreen(name, me, signal);
  await screen.start();
  return screen.element;
}

class ExpertScreen {
  requests = [];
  // What was done in this sitting, as { request, words(), isAnswer }.
  done = [];
  isSaving = false;
  calls = Promise.resolve();

  constructor(name, me, signal) {
    Object.assign(this, { name, me, signal, api: projectApi(name) });
    this.tally = h("p.muted", { role: "status" });
    this.problem = h("div", { role: "alert" });
    this.stage = h("div.stack", { tabindex: "-1" });
    this.footer = h("div.row.apart");
    const back =
      me.role === "expert"
        ? me.projects.length > 1 && h("a.back", { href: "#/" }, "Projects")
        : h("a.back", { href: projectLink(name) }, "Overview");
    const heading = h("div.row.apart.bottom", h("div", back, h("h1", own(name))), this.tally);
    const dock = h("div.stack.dock", this.problem, this.footer);
    this.element = h("div.stack.narrow.expert", heading, this.stage, dock);
  }

  async start() {
    const { signal } = this;
    const release = () => this.api.post("expert/release", {}, { keepalive: true }).catch(() => {});
    await this.fetch();
    if (signal.aborted) return release();
    signal.addEventListener("abort", () => this.inOrder(release));
    addEventListener("pagehide", release, { signal });
    addEventListener("keydown", (event) => this.onKey(event), { signal });
    // Claims are renewed only by working, so a forgotten tab does not hold up the project.
    repeat(signal, IDLE_POLL_SECONDS, () => this.requests.length || this.refill());
  }

  /** Calls go one after another, so that a late reply cannot bring back an answered task. */
  inOrder(call) {
    const result = this.calls.then(call);
    this.calls = result.catch(() => {});
    return result;
  }

  async fetch(withSkipped = false) {
    const { requests, waiting, skipped, finished, kind, labels } = await this.api.post(
      "expert/next",
      { count: HELD_REQUESTS, skipped: withSkipped },
    );
    if (!this.shown && (skipped !== this.skipped || finished !== this.finished))
      this.stage.replaceChildren();
    Object.assign(this, { waiting, skipped, finished, labels, kind: kindOf(kind) });
    // The task on the screen never changes under the expert's hands.
    const [current] = this.requests;
    this.requests = current
      ? [current, ...requests.filter(({ task }) => task !== current.task)]
      : requests;
    for (const address of requests.map(imageOf).filter(Boolean)) new Image().src = address;
    this.show();
  }

  async refill(withSkipped) {
    try {
      await this.inOrder(() => this.signal.aborted || this.fetch(withSkipped));
      if (this.isOffline) update(this.problem);
      this.isOffline = false;
    } catch (error) {
      this.isOffline = true;
      update(
        this.problem,
        notice("warn", `${sentence(error.message)} Your earlier answers are saved.`),
      );
    }
  }

  /** The screen moves on only once the server has the change. Keys meanwhile are ignored. */
  async save(path, body, onSaved, onConflict) {
    if (this.isSaving) return;
    this.isSaving = true;
    this.element.ariaBusy = "true";
    try {
      onSaved(await this.inOrder(() => this.api.post(`expert/${path}`, body)));
      update(this.problem);
    } catch (error) {
      const text =
        error.status === 409 ? onConflict() : `That was not saved. ${sentence(error.message)}`;
      update(this.problem, notice(error.status === 409 ? "warn" : "bad", text));
      if (error.status !== 409) return;
    } finally {
      this.isSaving = false;
      this.element.ariaBusy = null;
    }
    this.isOffline = false;
    if (this.requests.length) this.show();
    else this.stage.inert = true;
    await this.refill();
    this.show();
  }

  settle(path, body, words, isAnswer) {
    const [request] = this.requests;
    if (!request) return;
    const drop = () => (this.requests = this.requests.filter(({ task }) => task !== request.task));
    const onSaved = () => {
      drop();
      this.waiting -= 1;
      this.done.push({ request, words, isAnswer });
    };
    this.save(path, { task: request.task, ...body }, onSaved, () => {
      drop();
      return "That was not saved: the task has gone to another expert, or needs no check any more. Here is the next.";
    });
  }

  answer = (body) => this.settle("answer", body, () => this.kind.show(body), true);
  skip = () => this.settle("skip", {}, () => "skipped", false);
  giveUp = () => this.settle("skip", { unverifiable: true }, () => "no one can tell", false);

  undo = () => {
    const last = this.done.at(-1);
    if (!last) return;
    const onSaved = (request) => {
      this.done.pop();
      this.waiting += 1;
      this.requests = [request, ...this.requests.filter(({ task }) => task !== request.task)];
    };
    this.save("undo", { task: last.request.task }, onSaved, () => {
      this.done.pop();
      return "That cannot be undone any more.";
    });
  };

  onKey(event) {
    if (event.ctrlKey || event.metaKey || event.isComposing) return;
    const isTyping = event.target.matches("input, textarea");
    // On a Mac, Alt turns a letter into a symbol, so the key's place is used then.
    const letter = event.altKey ? event.code.replace("Key", "") : !isTyping && event.key;
    const command = { s: this.skip, x: this.giveUp, u: this.undo }[String(letter).toLowerCase()];
    const isOwnKey =
      event.key === "Enter" && event.target.matches("a, summary, button:not(.choice)");
    const act = command ?? (!event.altKey && !isOwnKey && this.input?.actionFor(event));
    if (!act) return;
    event.preventDefault();
    // A key that is held down must not answer tasks that no one has seen.
    if (!event.repeat) act();
  }

  show() {
    const [request] = this.requests;
    const checked = this.done.filter(({ isAnswer }) => isAnswer).length;
    update(
      this.tally,
      h("b", count(checked)),
      " checked · ",
      h("b", count(Math.max(this.waiting, this.requests.length))),
      " waiting",
    );
    this.stage.inert = false;
    if (request !== this.shown || !this.stage.hasChildNodes()) this.showRequest(request);

    const last = this.done.at(-1);
    const alt = this.stage.querySelector("input, textarea") ? "Alt+" : "";
    const button = (title, key, onclick, hint) =>
      h("button", { "data-key": key, onclick, title: hint }, title, h("kbd", alt + key));
    update(
      this.footer,
      h(
        "div.row",
        request && button("Skip", "S", this.skip, "Leave this task to another expert"),
        request &&
          button(
            "No one can tell",
            "X",
            this.giveUp,
            "The task is not asked again, and counts as wrong in the proof",
          ),
      ),
      last &&
        h(
          "div.row.nowrap",
          h("span.muted.clip", this.headingOf(last.request), ": ", last.words()),
          button("Undo", "U", this.undo),
        ),
    );
  }

  headingOf(request) {
    return this.kind.heading?.(request) ?? own(request.task);
  }

  nothingToCheck() {
    if (this.finished) return empty("The project has finished", "No more checks are needed.");
    if (!this.skipped) {
      return empty(
        "Nothing to check right now",
        "crowdd asks for checks in rounds. Leave this page open, and the next request appears by itself.",
      );
    }
    return empty(
      `You skipped ${plural(this.skipped, "task")}`,
      "The next round starts once you or another expert has answered each, or said that no one can tell.",
      h("button", { onclick: () => this.refill(true) }, "Show skipped tasks"),
    );
  }

  showRequest(request) {
    this.shown = request;
    this.input = request && this.kind.input({ request, labels: this.labels, submit: this.answer });
    if (!request) return this.stage.replaceChildren(h("div.panel", this.nothingToCheck()));
    const subject =
      this.input.subject ??
      content(request) ??
      h("p.muted", "This task came with no text or image, so look it up by its name.");
    this.stage.replaceChildren(
      h("section.panel.stack.subject", h("h2.muted", this.headingOf(request)), subject),
      this.input.element,
    );
    if (!this.element.isConnected) return;
    (this.stage.querySelector("[autofocus]") ?? this.stage).focus({ preventScroll: true });
    if (this.stage.getBoundingClientRect().top < 0) this.stage.scrollIntoView();
  }
}
