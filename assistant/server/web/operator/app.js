// The operator's page: its navigation, and the view that the address names.

import { button, fill, h, iconButton } from "../lib/dom.js";
import { icon, logo } from "../lib/icons.js";
import { toggleTheme } from "../lib/theme.js";
import { ApiError } from "../net/api.js";
import { hashParams, linkTo } from "../net/session.js";
import { conversationView } from "./conversation.js";
import { costView } from "./costs.js";
import { ratingsView, unansweredView } from "./review.js";
import { usersView, userView } from "./users.js";

const SECTIONS = {
  users: { label: "Users", icon: "person", view: usersView },
  cost: { label: "Cost", icon: "chart", view: costView },
  ratings: { label: "Ratings", icon: "thumbDown", view: ratingsView },
  unanswered: { label: "Unanswered", icon: "alert", view: unansweredView },
};

/**
 * A view is an async function of the API and the address's parameters. It resolves to
 * `{ title, body, back?, actions?, onShown? }`, where `back` holds the parameters of the view above it.
 */
export class OperatorApp {
  #api;
  #requests = 0;
  #links = Object.entries(SECTIONS).map(([name, section]) =>
    h("a", { href: linkTo({ view: name }), "data-view": name }, icon(section.icon), section.label),
  );
  #bar = h("header.bar");
  #content = h("div.scroller");
  #main = h("main", this.#bar, this.#content);

  constructor(api) {
    this.#api = api;
  }

  mount(parent) {
    const sidebar = h(
      "aside.sidebar",
      h("div.brand", logo(), "Threadkeep"),
      h("nav", { "aria-label": "Sections" }, this.#links),
      h(
        "footer.account",
        h("div.grow", h("div", "Operator"), h("div.muted", "Service key")),
        iconButton("theme", "Switch between light and dark", toggleTheme),
        iconButton("leave", "Sign out", () => location.replace(location.pathname)),
      ),
    );
    parent.replaceChildren(h("div.shell.operator", sidebar, this.#main));
    addEventListener("hashchange", () => this.#show());
    // Pressing the link to the open view loads it afresh, since a reload would forget the key.
    sidebar.addEventListener(
      "click",
      ({ target }) => target.closest("a")?.hash === location.hash && this.#show(),
    );
    this.#show();
  }

  async #show() {
    const request = ++this.#requests;
    const place = hashParams();
    const section = Object.hasOwn(SECTIONS, place.view) ? place.view : "users";
    for (const link of this.#links) link.ariaCurrent = link.dataset.view === section ? "page" : null;
    const view = place.user ? (place.conversation ? conversationView : userView) : SECTIONS[section].view;
    this.#main.ariaBusy = "true";
    const shown = await view(this.#api, place).catch((error) => this.#failure(error));
    if (request !== this.#requests) return;

    const title = h("h1", { tabindex: -1, dir: "auto" }, shown.title);
    const back =
      shown.back && h("a.icon.back", { href: linkTo(shown.back), "aria-label": "Back" }, icon("chevron"));
    fill(this.#bar, back, title, shown.actions);
    fill(this.#content, shown.body).scrollTop = 0;
    this.#main.ariaBusy = null;
    document.title = `${shown.title} · Threadkeep`;
    title.focus();
    shown.onShown?.();
  }

  #failure(error) {
    if (!(error instanceof ApiError) || error.isSignedOut) throw error;
    const retry = error.isTransient && button(null, "Try again", () => this.#show());
    const problem = h("p.problem", { role: "alert" }, icon("alert"), error.message, retry);
    return { title: error.status === 404 ? "Not found" : "Not available", body: h("div.report", problem) };
  }
}
