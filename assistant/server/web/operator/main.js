// Starts the operator's page. The service key lives only in this page's memory, so a reload asks for it again.

import { h } from "../lib/dom.js";
import { logo } from "../lib/icons.js";
import { applyTheme } from "../lib/theme.js";
import { Api, ApiError } from "../net/api.js";
import { reportApiErrors } from "../net/errors.js";
import { OperatorApp } from "./app.js";

function keyForm() {
  const key = h("input", { type: "password", required: true, autofocus: true, autocomplete: "off" });
  const problem = h("p.problem", { role: "alert" });

  async function submit(event) {
    event.preventDefault();
    problem.textContent = "";
    const api = new Api(key.value.trim());
    try {
      if ((await api.get("me")).kind !== "service") {
        problem.textContent = "That is a token. This page needs the service key.";
        return;
      }
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      problem.textContent = error.isSignedOut ? "That key is not valid." : error.message;
      return;
    }
    key.value = "";
    new OperatorApp(api).mount(document.body);
  }

  const form = h(
    "form.card",
    { onsubmit: submit },
    logo(),
    h("h1", "Threadkeep for operators"),
    h("p.muted", "The browser does not store the key. Closing or reloading this tab forgets it."),
    h("label.field", "Service key", key),
    problem,
    h("button.primary", "Sign in"),
    h("a.muted", { href: "./" }, "Go to the chat or the support desk"),
  );
  return h("main.sign-in", form);
}

reportApiErrors(() => location.reload());
// The back-forward cache would keep the key for whoever presses Back.
addEventListener("pagehide", () => document.body.replaceChildren());
addEventListener("pageshow", ({ persisted }) => persisted && location.reload());

applyTheme();
document.body.replaceChildren(keyForm());
