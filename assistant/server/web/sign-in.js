// The sign-in form, and the notices that a sign-in has ended or that the server cannot be reached.

import { button, h } from "./lib/dom.js";
import { logo } from "./lib/icons.js";
import { Api, ApiError } from "./net/api.js";
import { linkTo, storeToken } from "./net/session.js";

const TOKEN_SECONDS = 12 * 3600;
/** A link's fragment, without what may follow it in a message: its token always ends in a signature. */
const FRAGMENT = /#((?:[\w%=.-]+&)*token=[\w%=-]+\.[\da-f]{64}(?:&[^\s<>"]*[^\s<>"'.,)])?)/;

/** Returns `{ token, ...place }` for a key, a token, or any text that holds a sign-in link. */
function readPasted(text) {
  // A terminal breaks a long link into lines, and may indent them.
  const [, fragment] = FRAGMENT.exec(text) ?? FRAGMENT.exec(text.replace(/\s/g, "")) ?? [];
  return fragment ? Object.fromEntries(new URLSearchParams(fragment)) : { token: text.trim() };
}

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
      let { token, ...place } = readPasted(credential.value);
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
      if (Object.keys(place).length) history.replaceState(null, "", linkTo(place));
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
    h("p.muted", "Paste the link that the server printed when it started, or a key or token."),
    h("label.field", "Key or token", credential),
    identity,
    problem,
    h("button.primary", "Sign in"),
    h("a.muted", { href: "operator" }, "Go to the operator's page"),
  );
  return h("main.sign-in", form);
}

/** Whoever came by a link has no key, and is not asked for one. The form is a step away for those who do. */
export function signInEnded({ code }) {
  const other = button(null, "Sign in another way", () => {
    element.replaceWith(signInForm());
    document.querySelector("input").focus();
  });
  other.classList.add("link");
  const title = code === "token_expired" ? "Your sign-in has expired" : "That sign-in is no longer valid";
  const advice =
    "Go back to the site that sent you here, and open a fresh link. " +
    "It returns you to your conversation, with anything that you had typed.";
  const notice = h("p.muted", { role: "status" }, advice);
  const element = h("main.sign-in", h("div.card", logo(), h("h1", title), notice, other));
  return element;
}

export function unreachable(error) {
  const notice = h("p.muted", { role: "status" }, `${error.message} Trying again…`);
  return h("main.sign-in", h("div.card", logo(), h("h1", "Waiting for the server"), notice));
}
