// The pictures that will go with the next message. Each is uploaded as soon as it is added.

import { button, fill, h, iconButton } from "../lib/dom.js";
import { inBackground } from "../lib/schedule.js";
import { ApiError, newId } from "../net/api.js";

const TYPES = /^image\/(jpeg|png|webp|gif|bmp|avif)$/;
const MAX_PICTURES = 10;
// Checked here too, because a browser reports a refusal in mid-upload only as a broken connection.
const MAX_BYTES = 20 * 2 ** 20;

export const isPicture = (file) => TYPES.test(file.type);

export class PictureTray {
  element = h("ul.uploads.tray", { "aria-label": "Pictures", "aria-live": "polite" });
  #entries = new Set();
  #api;
  #gallery;
  #options;

  /** `saved` keeps the tray for every tab. `onDocument` gets a file that is to be read as text instead. */
  constructor(api, gallery, { saved, seesPictures, onChange, onDocument }) {
    this.#api = api;
    this.#gallery = gallery;
    this.#options = { saved, seesPictures, onChange, onDocument };
    this.#restore(saved.read());
    saved.watch((pictures) => {
      this.#restore(pictures);
      onChange();
    });
  }

  get ids() {
    return this.#having("stored").map(({ id }) => id);
  }

  get isBusy() {
    return this.#having("uploading").length > 0;
  }

  async add(file) {
    const isFull = this.#entries.size - this.#having("refused").length >= MAX_PICTURES;
    const entry = this.#addEntry(newId(), file.name, file);
    this.#changed();
    try {
      if (isFull) throw new ApiError({ message: `A message may hold ${MAX_PICTURES} pictures.` });
      if (file.size > MAX_BYTES) throw new ApiError({ message: "A picture may be at most 20 MB." });
      await this.#api.request("PUT", this.#gallery.route(entry.id), { file });
      if (this.#entries.has(entry)) this.#showStored(entry);
      else this.#erase(entry);
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      entry.state = "refused";
      entry.element.dataset.outcome = "alert";
      fill(entry.status, error.message);
    }
    this.#changed();
  }

  /** Empties the tray once its pictures have been sent. */
  clear() {
    this.#entries.clear();
    fill(this.element);
    this.#changed();
  }

  /** Shows the saved pictures in place of the stored ones. Uploads in progress stay. */
  #restore(pictures) {
    for (const entry of this.#having("stored")) {
      this.#entries.delete(entry);
      entry.element.remove();
    }
    for (const { id, name } of pictures ?? []) this.#showStored(this.#addEntry(id, name));
  }

  #addEntry(id, name, file) {
    const entry = {
      id,
      name,
      state: "uploading",
      preview: h("div.preview"),
      status: h("span.muted", "Uploading"),
    };
    const readInstead = () => {
      this.#remove(entry);
      this.#options.onDocument(file);
    };
    entry.element = h(
      "li",
      entry.preview,
      h("div.grow", h("div.clip", name), entry.status),
      file && !this.#options.seesPictures && button(null, "Read its text", readInstead),
      iconButton("close", `Remove ${name}`, () => this.#remove(entry)),
    );
    this.#entries.add(entry);
    this.element.append(entry.element);
    return entry;
  }

  #showStored(entry) {
    entry.state = "stored";
    fill(
      entry.status,
      this.#options.seesPictures ? "Goes with your message" : "This model cannot see pictures",
    );
    this.#gallery
      .thumbnail(entry.id)
      .then((shown) => fill(typeof shown === "string" ? entry.status : entry.preview, shown));
  }

  #remove(entry) {
    this.#entries.delete(entry);
    entry.element.remove();
    if (entry.state === "stored") this.#erase(entry);
    this.#changed();
  }

  #erase({ id }) {
    inBackground(() => this.#api.delete(this.#gallery.route(id)));
  }

  #having(state) {
    return [...this.#entries].filter((entry) => entry.state === state);
  }

  #changed() {
    this.#options.saved.write(this.#having("stored").map(({ id, name }) => ({ id, name })));
    this.#options.onChange();
  }
}
