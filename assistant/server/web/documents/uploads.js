// Uploads or attaches files to a conversation, and shows their progress above the message box.

import { toast } from "../lib/dialogs.js";
import { h, iconButton } from "../lib/dom.js";
import { inBackground } from "../lib/schedule.js";
import { ApiError, newId, path } from "../net/api.js";
import { attachable, openPicker } from "./picker.js";
import { isAttachedTo, sizeLabel, troubleWith } from "./status.js";
import { UploadRow } from "./upload-row.js";

// A browser reports a refusal in mid-upload only as a broken connection, so of a larger file only the size
// is sent. The server then records the refusal, and the assistant knows of it.
const MAX_BYTES = 64 * 2 ** 20;
const PROGRESS_MS = 1000;
const EARLIER_KEPT = "The earlier version is kept for comparing.";

export class Uploads {
  element = h("ul.uploads", { "aria-label": "Uploads", "aria-live": "polite" });
  #input = h("input", { type: "file", multiple: true, hidden: true });
  picker = [iconButton("attach", "Attach files", () => this.#choose()), this.#input];
  #thread;
  #onChange;
  #onUploaded;
  #hasPanel;
  #queue = Promise.resolve();

  /**
   * `hasPanel` says whether the page lists documents. If not, no notice points there or counts tokens.
   * `onUploaded` looks for erasures, as a new version or an undo is one. A row waits for it, since it would
   * otherwise close a sheet that the user opens next.
   */
  constructor(thread, { onPicked, onChange, onUploaded, hasPanel }) {
    this.#hasPanel = hasPanel;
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
      const row = new UploadRow(file.name, this.#onChange);
      this.element.append(row.element);
      this.#queue = this.#queue.then(() => this.#showingOutcome(row, () => this.#upload(file, row)));
    }
    this.#onChange();
  }

  clearFinished() {
    for (const row of this.element.querySelectorAll("li:not(:has(progress))")) row.remove();
  }

  get #whereToErase() {
    return this.#hasPanel ? " You can erase it under Documents." : "";
  }

  #readyLabel(entry) {
    return this.#hasPanel || entry.pages ? `Ready · ${sizeLabel(entry)}` : "Ready";
  }

  /** Offers the user's other files beside a new one. With none to offer, it goes straight to the device's. */
  async #choose() {
    const { api, id } = this.#thread;
    const onDevice = () => this.#input.click();
    let others = [];
    await inBackground(async () => (others = attachable((await api.get("documents")).documents, id)));
    // After a slow answer, the browser wants another click before it shows the device's files.
    if (!others.length && navigator.userActivation?.isActive) onDevice();
    else openPicker(others, { onDevice, onPick: (entry) => this.#attach(entry) });
  }

  #attach(entry) {
    const { api, id: conversation } = this.#thread;
    const route = path`conversations/${conversation}/documents/${entry.id}`;
    const row = new UploadRow(entry.filename, this.#onChange);
    this.element.append(row.element);
    this.#onChange();
    const attaching = this.#showingOutcome(row, async () => {
      await api.post(route);
      row.finish("check", this.#readyLabel(entry));
    });
    row.undo = () => attaching.then(() => api.delete(route)).then(this.#onUploaded);
  }

  async #showingOutcome(row, work) {
    try {
      await work();
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      row.finish("alert", error.message);
    }
    this.#onChange();
    this.#onUploaded();
  }

  async #upload(file, row) {
    const { api, id: conversation } = this.#thread;
    // The same name in the same conversation is a new version of that document.
    const { documents } = await api.get("documents");
    const earlier = documents.find((each) => each.filename === file.name && isAttachedTo(each, conversation));
    if (row.signal.aborted) return;
    const [route, key] = [path`documents/${earlier?.id ?? newId()}`, newId()];
    let isAdded = false;
    row.undo = async () => {
      const { undone } = await api.delete(`${route}/uploads/${key}`);
      if (isAdded && !undone) toast(`It is too late to take “${file.name}” back.${this.#whereToErase}`);
      await this.#onUploaded();
    };
    const stored = await this.#store(route, key, file, row);
    isAdded = !stored.error && stored.version !== earlier?.version;
    if (isAdded && earlier) await this.#onUploaded();
    const shared = stored.also_in.length ? " · Its other conversations now have this version." : "";
    const kept = shared + (stored.earlier_version ? ` · ${EARLIER_KEPT}${this.#whereToErase}` : "");
    if (stored.error) row.finish("alert", troubleWith(stored));
    else if (stored.warning) row.finish("partial", `Read in part · ${stored.warning}${kept}`);
    else row.finish("check", this.#readyLabel(stored) + kept);
  }

  /** Sends the file and shows how far it has been read. Resolves to its entry once the reading has ended. */
  async #store(route, key, file, row) {
    const { api, id: conversation } = this.#thread;
    let entry;
    const look = async () => row.showReading((entry = await api.get(route)));
    const timer = setInterval(() => row.isSent && inBackground(look), PROGRESS_MS);
    try {
      return await api.request("PUT", route, {
        query: { filename: file.name, conversation, size: file.size, undo_key: key, wait: true },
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
