// Uploads files to a conversation, and shows their progress above the message box.

import { h, iconButton } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { inBackground } from "../lib/schedule.js";
import { ApiError, newId, path } from "../net/api.js";
import { readingLabel, troubleWith } from "./status.js";

// A browser reports a refusal in mid-upload only as a broken connection, so of a larger file only the size
// is sent. The server then records the refusal, and the assistant knows of it.
const MAX_BYTES = 64 * 2 ** 20;
const PROGRESS_MS = 1000;
const EARLIER_KEPT = "The earlier version is kept for comparing. You can erase it under Documents.";

export class Uploads {
  element = h("ul.uploads", { "aria-label": "Uploads", "aria-live": "polite" });
  #input = h("input", { type: "file", multiple: true, hidden: true });
  picker = [iconButton("attach", "Attach files", () => this.#input.click()), this.#input];
  #thread;
  #onChange;
  #onUploaded;
  #queue = Promise.resolve();

  constructor(thread, { onPicked, onChange, onUploaded }) {
    this.#thread = thread;
    this.#onChange = onChange;
    this.#onUploaded = onUploaded;
    this.#input.addEventListener("change", () => {
      onPicked(this.#input.files);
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
      // The same name in the same conversation is a new version of that document.
      const { documents } = await api.get("documents");
      const earlier = documents.find(
        (each) => each.filename === file.name && each.conversation === conversation,
      );
      if (row.signal.aborted) return;
      const stored = await this.#store(path`documents/${earlier?.id ?? newId()}`, file, row);
      const size = stored.pages ? count(stored.pages, "page") : count(stored.tokens, "token");
      const kept = stored.earlier_version ? ` · ${EARLIER_KEPT}` : "";
      if (stored.error) row.finish("alert", troubleWith(stored));
      else if (stored.warning) row.finish("partial", `Read in part · ${stored.warning}${kept}`);
      else row.finish("check", `Ready · ${size}${kept}`);
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      row.finish("alert", error.message);
    }
    this.#onChange();
    this.#onUploaded();
  }

  /** Sends the file and shows how far it has been read. Resolves to its entry once the reading has ended. */
  async #store(route, file, row) {
    const { api, id: conversation } = this.#thread;
    let entry;
    const look = async () => row.showReading((entry = await api.get(route)));
    const timer = setInterval(() => row.isSent && inBackground(look), PROGRESS_MS);
    try {
      return await api.request("PUT", route, {
        query: { filename: file.name, conversation, size: file.size, wait: true },
        file: file.size > MAX_BYTES ? new Blob() : file,
        signal: row.signal,
        onProgress: (share) => row.advance(share),
      });
    } catch (error) {
      // A proxy may give up on a long scan, which the server still reads.
      if (!error.isTransient || entry?.status !== "reading") throw error;
    } finally {
      clearInterval(timer);
    }
    while (entry.status === "reading" && !row.signal.aborted) {
      await new Promise((resume) => setTimeout(resume, PROGRESS_MS));
      await look();
    }
    return entry;
  }
}

class UploadRow {
  #aborter = new AbortController();
  #status = h("span.muted", "Waiting");
  #progress = h("progress", { "aria-label": "Upload progress", value: 0 });
  signal = this.#aborter.signal;
  isSent = false;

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
    this.isSent = !(share < 1);
    if (this.isSent) return this.showReading({});
    this.#status.textContent = "Uploading";
    this.#progress.value = share;
  }

  showReading(entry) {
    if (this.element.dataset.outcome) return;
    this.#status.textContent = readingLabel(entry);
    if (entry.progress) this.#progress.value = entry.progress.done / entry.progress.total;
    else this.#progress.removeAttribute("value");
  }

  finish(outcome, text) {
    this.#progress.remove();
    this.#status.textContent = text;
    this.element.dataset.outcome = outcome;
    this.element.firstChild.replaceWith(icon(outcome === "check" ? "check" : "alert"));
  }
}
