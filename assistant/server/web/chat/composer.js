// The message box, with its Send and Stop buttons.

import { h, iconButton } from "../lib/dom.js";
import { fitHeight, hasKeyboard, isComposing, isSendKey } from "./typing.js";

export class Composer {
  #input = h("textarea", { rows: 1, dir: "auto", "aria-label": "Message" });
  #send = iconButton("send", "Send", () => this.#submit());
  #stop;
  #savedText;
  #onSend;
  #isBusy = false;
  #isSendBlocked = false;
  #hasPictures = false;

  /** The text stays in the box until `onSend` succeeds. `savedText` keeps it, the same in every tab. */
  constructor({ savedText, onSend, onStop, above, before }) {
    this.#savedText = savedText;
    this.#onSend = onSend;
    this.#stop = iconButton("stop", "Stop the reply", () => {
      onStop();
      this.focus();
    });
    for (const control of [this.#send, this.#stop]) control.classList.add("primary");
    this.element = h("div.composer", above, h("div.line", before, this.#input, this.#stop, this.#send));

    this.#input.value = savedText.read() ?? "";
    savedText.watch((text) => {
      this.#input.value = text ?? "";
      this.#fit();
    });
    this.#input.addEventListener("input", () => this.#changed());
    this.#input.addEventListener("keydown", (event) => {
      if (event.key === "Escape" && this.#isBusy && !isComposing(event)) onStop();
      if (isSendKey(event)) {
        event.preventDefault();
        this.#submit();
      }
    });
    requestAnimationFrame(() => this.#fit());
  }

  /** Updates the buttons and the placeholder. `isBusy` means that a reply is being written. */
  update({
    isBusy = this.#isBusy,
    isSendBlocked = this.#isSendBlocked,
    hasPictures = this.#hasPictures,
    placeholder = this.#input.placeholder,
  }) {
    this.#isBusy = isBusy;
    this.#isSendBlocked = isSendBlocked;
    this.#hasPictures = hasPictures;
    this.#input.placeholder = placeholder;
    const isEmpty = !this.#input.value.trim() && !hasPictures;
    // Stop never takes Send's place, where the second click of a double click would press it.
    this.#stop.hidden = !isBusy;
    this.#send.disabled = isEmpty || isSendBlocked || this.#input.readOnly;
  }

  /** Focuses the box, except on a touch screen, where that would open the keyboard. */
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
    this.#savedText.write(this.#input.value);
    this.#fit();
  }

  #fit() {
    fitHeight(this.#input);
    this.update({});
  }
}
