// The layout that the chat and the support desk share: a sidebar, a conversation and a side panel.

import { button, h, iconButton } from "./lib/dom.js";
import { logo } from "./lib/icons.js";
import { toggleTheme } from "./lib/theme.js";
import { signOut } from "./net/session.js";

const roomForList = matchMedia("(min-width: 760px)");
const roomForPanel = matchMedia("(min-width: 1160px)");

export class Shell {
  title = h("h1");
  actions = h("div.actions");
  #listButton = iconButton("menu", "Show the list", () => this.#show("list"));
  #backdrop = h("button.backdrop", {
    "aria-label": "Back to the conversation",
    onclick: () => this.closeDrawers(),
  });
  #panelButton;
  #list;
  #main;
  #panel;
  #opener;

  constructor({ account, detail, list, main, panelName, panel }) {
    this.#panelButton = button("panel", panelName, () => this.#show(this.#panel.hidden ? "panel" : null));
    this.#list = h(
      "aside.sidebar",
      { "aria-label": "Sidebar", tabindex: -1 },
      h("button.primary.skip", { onclick: () => this.#skipToMessageBox() }, "Skip to the message box"),
      h("div.brand", logo(), "Threadkeep"),
      list,
      h(
        "footer.account",
        h("span.avatar", { "aria-hidden": "true" }, [...account][0].toUpperCase()),
        h("div.grow", h("div.clip", account), h("div.clip.muted", { title: detail }, detail)),
        iconButton("theme", "Switch between light and dark", toggleTheme),
        iconButton("leave", "Sign out", signOut),
      ),
    );
    this.#main = h(
      "main",
      h("header.bar", this.#listButton, this.title, this.actions, this.#panelButton),
      main,
    );
    const close = iconButton("close", "Close the panel", () => this.#show(null));
    this.#panel = h(
      "aside.panel",
      { "aria-label": panelName, tabindex: -1 },
      h("header.bar", h("h2", panelName), close),
      panel,
    );
    this.#list.addEventListener("click", ({ target }) => target.closest("a") && this.closeDrawers());
    this.element = h("div.shell", this.#list, this.#main, this.#panel, this.#backdrop);

    addEventListener("keydown", (event) => {
      const isHandled = event.defaultPrevented || document.querySelector("dialog[open]");
      if (event.key === "Escape" && !isHandled) this.closeDrawers();
    });
    const reset = () => this.#show(roomForPanel.matches ? "panel" : null);
    for (const query of [roomForList, roomForPanel]) query.addEventListener("change", reset);
    reset();
  }

  setTitle(title, waiting = 0) {
    this.title.textContent = title;
    document.title = `${waiting ? `(${waiting}) ` : ""}${title} · Threadkeep`;
  }

  showList() {
    if (!roomForList.matches) this.#show("list");
  }

  showPanel() {
    this.#show("panel");
  }

  closeDrawers() {
    if (this.#main.inert) this.#show(null);
  }

  #skipToMessageBox() {
    this.closeDrawers();
    this.#main.querySelector(".dock :is(textarea, .banner .primary)")?.focus();
  }

  /**
   * Shows the "list", the "panel" or neither. On a narrow screen it opens as a drawer and takes the focus.
   */
  #show(side) {
    const opener = this.#opener;
    this.#listButton.hidden = roomForList.matches;
    this.#list.hidden = !roomForList.matches && side !== "list";
    this.#panel.hidden = side !== "panel";
    this.#panelButton.setAttribute("aria-expanded", side === "panel");
    const drawer = { list: this.#list, panel: roomForPanel.matches ? null : this.#panel }[side];
    this.#backdrop.hidden = !drawer;
    this.#opener = drawer && document.activeElement;
    for (const part of [this.#list, this.#main, this.#panel]) {
      part.inert = Boolean(drawer) && part !== drawer;
      part.classList.toggle("drawer", part === drawer);
    }
    (drawer ?? opener)?.focus();
  }
}
