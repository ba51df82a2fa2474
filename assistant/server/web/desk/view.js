// One conversation on the support desk, where an agent can read it, take it over, reply and hand it back.

import { Composer } from "../chat/composer.js";
import { Handoff } from "../chat/handoff.js";
import { Transcript } from "../chat/transcript.js";
import { fill, h } from "../lib/dom.js";
import { icon } from "../lib/icons.js";
import { newId } from "../net/api.js";
import { SavedValue } from "../net/saved.js";
import { Gallery } from "../pictures/gallery.js";

export class DeskView {
  #thread;
  #name;
  #handoff;
  #transcript;
  #composer;
  #attempt = null;
  #banner = h("div.banner", { role: "status" });

  constructor(thread, name, { user, state, agent }, onChange) {
    this.#thread = thread;
    this.#name = name;
    this.#handoff = new Handoff(thread, () => {
      this.#update();
      onChange();
    });
    Object.assign(this.#handoff, { state, agent });
    this.#transcript = new Transcript(thread, { user, gallery: new Gallery(thread) });
    this.#composer = new Composer({
      savedText: new SavedValue("reply", name, user, thread.id),
      onSend: (text) => this.#write(text),
    });
    this.#composer.update({ placeholder: `Reply to ${user}` });
    this.element = h(
      "div.view",
      this.#transcript.element,
      h("div.dock", this.#banner, this.#composer.element),
    );
    this.#update();
  }

  #update() {
    const { state, agent } = this.#handoff;
    const isOwn = agent === this.#name;
    const notice = {
      bot: "The assistant has this conversation again.",
      waiting: "Waiting for a person. The assistant answers until you take over.",
      agent: isOwn
        ? "You have taken over. The assistant is silent, and keeps remembering."
        : `${agent} has taken over.`,
    }[state];
    const take = async () => {
      await this.#handoff.take();
      this.#composer.focus();
    };
    this.#banner.dataset.state = state;
    fill(
      this.#banner,
      icon("person"),
      h("span.grow", notice),
      state === "waiting" && h("button.primary", { onclick: take }, "Take over"),
      state === "agent" && h("button", { onclick: () => this.#handoff.handBack() }, "Hand back"),
    );
    this.#composer.element.hidden = !isOwn;
  }

  /** Sends the agent's message. A retry reuses the id, in case the first attempt was stored after all. */
  async #write(text) {
    if (this.#attempt?.text !== text) this.#attempt = { id: newId(), role: "agent", text };
    await this.#thread.api.post(`${this.#thread.route}/messages`, { messages: [this.#attempt] });
    this.#attempt = null;
    this.#transcript.follow();
  }
}
