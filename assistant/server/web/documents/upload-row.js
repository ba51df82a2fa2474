// One file's row above the message box.

import { h, iconButton } from "../lib/dom.js";
import { icon } from "../lib/icons.js";
import { ApiError } from "../net/api.js";
import { readingLabel } from "./status.js";

export class UploadRow {
  #aborter = new AbortController();
  #status = h("span.muted", "Waiting");
  #progress = h("progress", { "aria-label": "Upload progress", value: 0 });
  #onChange;
  signal = this.#aborter.signal;
  isSent = false;
  /** Takes the file out of the conversation again. Set it before the server hears of the file. */
  undo = async () => {};

  constructor(name, onChange) {
    this.#onChange = onChange;
    const dismiss = iconButton("close", `Dismiss ${name}`, () => this.#dismiss());
    const text = h("div.grow", h("div.clip", name), this.#status);
    this.element = h("li", icon("file"), text, this.#progress, dismiss);
  }

  advance(share) {
    this.isSent = !(share < 1);
    if (this.isSent) return this.showReading({});
    this.#status.textContent = "Uploading";
    this.#progress.value = share;
  }

  showReading(entry) {
    if (this.element.dataset.outcome || this.signal.aborted) return;
    this.#status.textContent = readingLabel(entry);
    if (entry.progress) this.#progress.value = entry.progress.done / entry.progress.total;
    else this.#progress.removeAttribute("value");
  }

  /** Shows how the upload ended, unless it has been dismissed. */
  finish(outcome, text) {
    if (!this.signal.aborted) this.#showOutcome(outcome, text);
  }

  #showOutcome(outcome, text) {
    this.#progress.remove();
    this.#status.textContent = text;
    this.element.dataset.outcome = outcome;
    this.element.firstChild.replaceWith(icon(outcome === "check" ? "check" : "alert"));
  }

  /** Removes the row once the server has let go of the file. Until then, no message can be sent. */
  async #dismiss() {
    this.#aborter.abort();
    this.#status.textContent = "Removing";
    this.#progress.removeAttribute("value");
    this.element.lastChild.before(this.#progress);
    this.#onChange();
    try {
      await this.undo();
      if (this.element.contains(document.activeElement)) this.#messageBox()?.focus();
      this.element.remove();
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      this.#showOutcome("alert", `Not removed. ${error.message}`);
      if (!error.isTransient) this.undo = async () => {};
    }
    this.#onChange();
  }

  #messageBox() {
    return this.element.closest(".dock")?.querySelector("textarea");
  }
}
