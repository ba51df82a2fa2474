// Where a message is written.

import { h, iconButton } from "../lib/dom.js";

// Safari ends a composition before the Enter that ended it, and marks that key only by this code.
const COMPOSING_KEY_CODE = 229;
const hasKeyboard = matchMedia("(hover: hover)");

export class Composer {
  #input = h("textarea", { rows: 1, dir: "auto", "aria-label": "Message" });
  #send = iconButton("send", "Send", () => this.#submit());
  #stop;
  #kept;
  #onSend;
  #isBusy = false;
  #isHeld = false;

  /** The text stays until `onSend` has succeeded, and is `kept` across reloads. */
  constructor({ kept, onSend, onStop, above, before }) {
    this.#kept = kept;
    this.#onSend = onSend;
    this.#stop = iconButton("stop", "Stop the reply", () => {
      onStop();
      this.focus();
    });
    for (const control of [this.#send, this.#stop]) control.classList.add("primary");
    this.element = h("div.composer", above, h("div.line", before, this.#input, this.#stop, this.#send));

    this.#input.value = kept.read() ?? "";
    this.#input.addEventListener("input", () => this.#changed());
    this.#input.addEventListener("keydown", (event) => {
      if (event.isComposing || event.keyCode === COMPOSING_KEY_CODE) return;
      if (event.key === "Escape" && this.#isBusy) onStop();
      if (
        event.key === "Enter" &&
        !event.shiftKey &&
        (hasKeyboard.matches || event.ctrlKey || event.metaKey)
      ) {
        event.preventDefault();
        this.#submit();
      }
    });
    requestAnimationFrame(() => this.#changed());
  }

  /** While `isHeld`, one can write but not send. */
  update({ isBusy = this.#isBusy, isHeld = this.#isHeld, placeholder = this.#input.placeholder }) {
    this.#isBusy = isBusy;
    this.#isHeld = isHeld;
    this.#input.placeholder = placeholder;
    const isEmpty = !this.#input.value.trim();
    this.#stop.hidden = !isBusy;
    this.#send.hidden = isBusy && isEmpty;
    this.#send.disabled = isEmpty || isHeld || this.#input.readOnly;
  }

  /** Not on a touch screen, where it would bring up the keyboard unasked. */
  focus() {
    if (hasKeyboard.matches) this.#input.focus();
  }

  async #submit() {
    if (this.#send.disabled) return;
    this.#input.readOnly = this.#send.disabled = true;
    try {
      await this.#onSend(this.#input.value);
      this.#input.value = "";
    } finally {
      this.#input.readOnly = false;
      this.#changed();
      this.focus();
    }
  }

  #changed() {
    this.#kept.write(this.#input.value);
    this.#input.style.height = "";
    if (this.#input.value) this.#input.style.height = `${this.#input.scrollHeight}px`;
    this.update({});
  }
}
