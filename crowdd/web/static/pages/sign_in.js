// Signing in with a token, which the server exchanges for a cookie.

import { api } from "../core/api.js";
import { h } from "../core/dom.js";
import { form } from "../parts/actions.js";
import { labeled } from "../parts/fields.js";
import { notice } from "../parts/states.js";

export function signInPage(signedIn, reason) {
  const token = h("input", {
    type: "password",
    required: true,
    autofocus: true,
    autocomplete: "current-password",
  });
  async function submit() {
    await api("POST", "session", { token: token.value.trim() }).catch((error) => {
      throw error.status === 401
        ? new Error("That token is not known, or has been revoked.")
        : error;
    });
    signedIn();
  }
  return h(
    "div.panel.stack.sign-in",
    h("h1", "Sign in"),
    reason && notice("warn", reason),
    form(submit, labeled("Token", "", token), h("button.primary", "Sign in")),
    h("small", "Ask whoever runs crowdd for a token."),
  );
}
