// Uploads files to a conversation, and shows their progress above the message box.

import { h, iconButton } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { ApiError, newId, path } from "../net/api.js";

// Checked here too, because a browser reports a refusal in mid-upload only as a broken connection.
const MAX_BYTES = 64 * 2 ** 20;

export class Uploads {
  element = h("ul.uploads", { "aria-label": "Uploads", "aria-live": "polite" });
  #input = h("input", { type: "file", multiple: true, hidden: true });
  picker = [iconButton("attach", "Attach files", () => this.#input.click()), this.#input];
  #thread;
  #onChange;
  #onUploaded;
  #queue = Promise.resolve();

  constructor(thread, { onChange, onUploaded }) {
    this.#thread = thread;
    this.#onChange = onChange;
    this.#onUploaded = onUploaded;
    this.#input.addEventListener("change", () => {
      this.add(this.#input.files);
      this.#input.value = "";
    });
  }

  get isBusy() {
    return Boolean(this.element.querySelector("progress"));
  }

  /** Queues files for upload. They go one at a time, to leave the browser's few connections free. */
  add(files) {
    for (const file of files) {
      const row = new UploadRow(file, this.#onChange);
      this.element.append(row.element);
      this.#queue = this.#queue.then(() => this.#upload(file, row));
    }
    this.#onChange();
  }

  clearFinished() {
    for (const row of this.element.querySelectorAll("li:not(:has(progress))")) row.remove();
  }

  async #upload(file, row) {
    const { api, id: conversation } = this.#thread;
    try {
      if (file.size > MAX_BYTES)
        throw new ApiError({ code: "too_large", message: "A file may be at most 64 MB." });
      // The same name in the same conversation is a new version of that document.
      const { documents } = await api.get("documents");
      const earlier = documents.find(
        (each) => each.filename === file.name && each.conversation === conversation,
      );
      if (row.signal.aborted) return;
      const stored = await api.request("PUT", path`documents/${earlier?.id ?? newId()}`, {
        query: { filename: file.name, conversation, wait: true },
        file,
        signal: row.signal,
        onProgress: (share) => row.advance(share),
      });
      row.finish(
        "check",
        `Ready · ${stored.pages ? count(stored.pages, "page") : count(stored.tokens, "token")}`,
      );
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      row.finish("alert", error.message);
    }
    this.#onChange();
    this.#onUploaded();
  }
}

class UploadRow {
  #aborter = new AbortController();
  #status = h("span.muted", "Waiting");
  #progress = h("progress", { "aria-label": "Upload progress", value: 0 });
  signal = this.#aborter.signal;

  constructor(file, onDismiss) {
    const dismiss = iconButton("close", `Dismiss ${file.name}`, () => {
      this.#aborter.abort();
      this.element.remove();
      onDismiss();
    });
    const text = h("div.grow", h("div.clip", file.name), this.#status);
    this.element = h("li", icon("file"), text, this.#progress, dismiss);
  }

  advance(share) {
    this.#status.textContent = share < 1 ? "Uploading" : "Reading";
    if (share < 1) this.#progress.value = share;
    else this.#progress.removeAttribute("value");
  }

  finish(outcome, text) {
    this.#progress.remove();
    this.#status.textContent = text;
    this.element.dataset.outcome = outcome;
    this.element.firstChild.replaceWith(icon(outcome));
  }
}
