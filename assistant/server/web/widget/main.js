// Starts the widget's frame: it meets its host, finds out who is chatting, and shows their chat.

import { button, fill, h, iconButton } from "../lib/dom.js";
import { reportApiErrors } from "../net/errors.js";
import { stopSaving, useStorage } from "../net/saved.js";
import { WidgetChat } from "./chat.js";
import { meetHost } from "./host.js";
import { forgetOthers, identify, whenDisplaced } from "./identity.js";
import { RenewingApi } from "./renewing-api.js";

class Widget {
  #host;
  #api = null;
  #chat = null;
  #isStarting = false;
  #actions = h("div");
  #main = h("main.view");

  constructor(host) {
    this.#host = host;
    const { title, accent, theme } = host.look;
    useStorage(host.hasStorage ? host.storage : null);
    document.title = title;
    document.documentElement.style.colorScheme = theme;
    document.documentElement.style.setProperty("--brand", accent);
    const close = iconButton("close", "Close the chat", () => host.tell("close"));
    fill(document.body, h("header.bar", h("h1", { dir: "auto" }, title), this.#actions, close), this.#main);
    host.addEventListener("shown", () => host.isOpen && this.#onOpened());
    addEventListener("keydown", (event) => this.#onKey(event), { capture: true });
    host.tell("ready");
  }

  async start() {
    if (this.#isStarting) return;
    this.#isStarting = true;
    this.#say("Loading…");
    try {
      const identity = await identify(this.#host);
      if (identity) await this.#showChat(identity);
      else this.#say("Please sign in to chat with us.");
    } catch (error) {
      this.#host.tell("problem", { text: error.message });
      // Once there is an API it has timers, which only a new frame is rid of.
      const retry = button(null, "Try again", () => (this.#api ? this.#end("reload") : this.start()));
      this.#say("The chat is not available right now.", retry);
    } finally {
      this.#isStarting = false;
    }
  }

  async #showChat(identity) {
    const { me } = identity;
    forgetOthers(this.#host, me.user);
    whenDisplaced(me.user, () => this.#end("signed-out"));
    this.#api = new RenewingApi(this.#host, identity, () => this.#end("reload"));
    const chat = new WidgetChat(this.#host, this.#api, me);
    await chat.resume();
    this.#chat = chat;
    fill(this.#actions, chat.actions);
    fill(this.#main, chat.element);
    this.#focus();
  }

  /** Asks the host again who is there, and shows nothing until it has said. */
  async #onOpened() {
    if (!this.#api) return this.start();
    document.body.classList.add("checking");
    await this.#api.askAgain();
    document.body.classList.remove("checking");
    this.#focus();
  }

  #focus() {
    if (this.#host.isOpen && this.#host.takesFocus) this.#chat?.focus();
  }

  /** Escape closes the chat, unless it has a dialog or an editor to close, or a reply to stop. */
  #onKey({ key, isComposing, target }) {
    const stopsReply = this.#chat?.isBusy && target.matches("textarea");
    const isTaken =
      isComposing || stopsReply || target.closest(".editor") || document.querySelector("dialog[open]");
    if (key === "Escape" && !isTaken) this.#host.tell("close");
  }

  #say(text, action) {
    fill(this.#main, h("div.welcome", h("p.muted", { role: "status" }, text), action));
  }

  /** Takes the user's text off the screen at once. The host then removes this frame. */
  #end(reason) {
    stopSaving();
    this.#chat?.close();
    document.body.replaceChildren();
    this.#host.tell(reason);
  }
}

reportApiErrors();

// Not awaited, since the host introduces itself only after the frame has loaded.
meetHost().then((host) => new Widget(host).start());
