// Signs in, and shows the page that the address names.

import { api, whenSignedOut } from "./core/api.js";
import { h, update } from "./core/dom.js";
import { currentRoute } from "./core/routes.js";
import { expertHome, expertPage } from "./pages/expert.js";
import { newProjectPage } from "./pages/new_project.js";
import { projectPage } from "./pages/project.js";
import { projectsPage } from "./pages/projects.js";
import { signInPage } from "./pages/sign_in.js";
import { action } from "./parts/actions.js";
import { failure, loading } from "./parts/states.js";

// A page that comes sooner than this replaces the last one with no spinner in between.
const LOADING_DELAY_MS = 250;

const main = document.querySelector("main");
let me = null;
let visit = new AbortController();

async function show() {
  visit.abort();
  visit = new AbortController();
  const { signal } = visit;
  const slow = setTimeout(
    () => signal.aborted || main.replaceChildren(loading()),
    LOADING_DELAY_MS,
  );
  const page = await open(signal).catch((error) => failure(error, show));
  clearTimeout(slow);
  if (signal.aborted) return;
  showAccount();
  main.replaceChildren(page);
  document.title = [main.querySelector("h1")?.textContent, "crowdd"].filter(Boolean).join(" · ");
  scrollTo(0, 0);
  (main.querySelector("[autofocus]") ?? main).focus({ preventScroll: true });
}

async function open(signal) {
  const code = new URLSearchParams(location.hash.slice(1)).get("code");
  if (code) history.replaceState(null, "", "#/");
  try {
    if (code) me = await api("POST", "session", { token: code });
    me ??= await api("GET", "me");
  } catch (error) {
    if (error.status !== 401) throw error;
    if (!me) return signInPage(show, code ? "That link has been used or has expired." : "");
  }
  const route = currentRoute();
  const context = { ...route, me, signal };
  if (me.role === "expert") return route.name ? expertPage(context) : expertHome(context);
  if (route.name) return route.tab === "expert" ? expertPage(context) : projectPage(context);
  return route.tab === "new" ? newProjectPage(context) : projectsPage(context);
}

function showAccount() {
  const signOut = async () => {
    await api("DELETE", "session");
    forget();
  };
  update(
    document.querySelector("#account"),
    me && h("span.muted.clip", me.name ? `${me.name} · ${me.role}` : me.role),
    me && action("button.plain", "Sign out", signOut),
  );
}

function forget() {
  if (!me) return;
  me = null;
  show();
}

whenSignedOut(forget);
addEventListener("hashchange", show);
show();
