// Shows the pictures of a conversation's messages.

import { openSheet } from "../lib/dialogs.js";
import { fill, h } from "../lib/dom.js";
import { ApiError, path } from "../net/api.js";

const THUMBNAIL_PX = 640;

export class Gallery {
  #thread;
  /** By id. A message is rendered again whenever its status changes, and must not flicker. */
  #thumbnails = new Map();

  constructor(thread) {
    this.#thread = thread;
  }

  /** Renders a message's pictures. Each opens in its full size. */
  render(ids) {
    return h(
      "div.pictures",
      ids.map((id) => this.#frame(id)),
    );
  }

  route(id) {
    return this.#thread.route + path`/pictures/${id}`;
  }

  /** Resolves to a small canvas of a stored picture, or to the words that stand in its place. */
  async thumbnail(id) {
    if (!this.#thumbnails.has(id)) this.#thumbnails.set(id, this.#load(id, THUMBNAIL_PX));
    const loaded = await this.#thumbnails.get(id);
    return typeof loaded === "string" ? loaded : draw(loaded, THUMBNAIL_PX);
  }

  #frame(id) {
    const frame = h("div.picture");
    this.thumbnail(id).then((shown) => {
      const onclick = async () => openSheet("enlarged", "Picture", await this.#load(id, Infinity));
      const attributes = { type: "button", "aria-label": "Enlarge the picture", onclick };
      fill(frame, typeof shown === "string" ? h("p.muted", shown) : h("button", attributes, shown));
    });
    return frame;
  }

  async #load(id, longestSide) {
    try {
      const file = await this.#thread.api.file(this.route(id));
      // The page loads nothing from other sites, which could tell who is reading.
      if (!file.type.startsWith("image/")) return `A picture at ${await file.text()}`;
      return draw(await createImageBitmap(file), longestSide);
    } catch (error) {
      if (!(error instanceof ApiError) || error.isSignedOut) throw error;
      this.#thumbnails.delete(id);
      return error.status === 404 ? "This picture is not kept" : "This picture could not be loaded";
    }
  }
}

/** Copies an image to a canvas, which needs no address that the page's policy would have to allow. */
function draw(image, longestSide) {
  const scale = Math.min(longestSide / Math.max(image.width, image.height), 1);
  const [width, height] = [image.width, image.height].map((side) => Math.ceil(side * scale));
  const canvas = h("canvas", { role: "img", "aria-label": "Picture", width, height });
  Object.assign(canvas.getContext("2d"), { imageSmoothingQuality: "high" }).drawImage(
    image,
    0,
    0,
    width,
    height,
  );
  return canvas;
}
