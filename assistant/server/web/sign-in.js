// The sign-in form, and the notice that the server cannot be reached.

import { h } from "./lib/dom.js";
import { logo } from "./lib/icons.js";
import { Api, ApiError } from "./net/api.js";
import { storeToken } from "./net/session.js";

const TOKEN_SECONDS = 12 * 3600;

export function signInForm(notice = "") {
  const credential = h("input", { type: "password", required: true, autofocus: true, autocomplete: "off" });
  const name = h("input", { name: "name", required: true, maxlength: 200, autocomplete: "off" });
  const problem = h("p.problem", { role: "alert" }, notice);
  const role = (value, label) =>
    h("label", h("input", { type: "radio", name: "role", value, checked: value === "user" }), label);
  const identity = h(
    "fieldset",
    { hidden: true, disabled: true },
    h("p.muted", "That is the service key. It is traded for a token now, and the browser does not keep it."),
    h("div.choices", role("user", "Chat as a user"), role("agent", "Work as an agent")),
    h("label.field", "Name", name),
  );

  async function submit(event) {
    event.preventDefault();
    problem.textContent = "";
    try {
      let token = credential.value.trim();
      const api = new Api(token);
      if ((await api.get("me")).kind === "service") {
        if (identity.hidden) {
          identity.hidden = identity.disabled = false;
          return name.focus();
        }
        const wanted = { [form.elements.role.value]: name.value.trim(), seconds: TOKEN_SECONDS };
        ({ token } = await api.post("tokens", wanted));
      }
      storeToken(token);
      location.reload();
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      problem.textContent = error.code === "unauthorized" ? "That key or token is not valid." : error.message;
    }
  }

  const form = h(
    "form.card",
    { onsubmit: submit },
    logo(),
    h("h1", "Sign in to Threadkeep"),
    h("p.muted", "Open the link that the server printed when it started, or paste a key or token here."),
    h("label.field", "Key or token", credential),
    identity,
    problem,
    h("button.primary", "Sign in"),
  );
  return h("main.sign-in", form);
}

export function unreachable(error) {
  const notice = h("p.muted", { role: "status" }, `${error.message} Trying again…`);
  return h("main.sign-in", h("div.card", logo(), h("h1", "Waiting for the server"), notice));
}
