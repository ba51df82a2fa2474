// A document's pages as they look in its file, one at a time.

import { h, iconButton } from "../lib/dom.js";
import { number } from "../lib/format.js";
import { ApiError } from "../net/api.js";

const USUAL_WIDTH = 600;

export class PagePictures {
  #api;
  #entry;
  #page;
  #aborter;
  // A canvas shows pixels and nothing else, and needs no address that the page's policy would have to allow.
  #canvas = h("canvas", { role: "img", hidden: true });
  #problem = h("p.muted");
  #label = h("span.muted", { "aria-live": "polite" });
  #previous;
  #next;

  /** `entry` describes the document, and has its `route`. `onTurn` must `show` the page that it gets. */
  constructor(api, entry, onTurn) {
    this.#api = api;
    this.#entry = entry;
    const turn = (step) => () => onTurn(this.#page + step);
    this.#previous = iconButton("chevron", "Previous page", turn(-1));
    this.#next = iconButton("chevron", "Next page", turn(1));
    this.element = h(
      "section.original",
      // Slides have pages too, but no pictures. Unless the name is clear, the first answer decides.
      { "aria-label": "Original", hidden: !/\.pdf$/i.test(entry.filename) },
      h("div.pager", this.#previous, this.#label, this.#next),
      h("div.paper", { tabindex: 0 }, this.#problem, this.#canvas),
    );
  }

  async show(page) {
    if (page === this.#page) return;
    this.#page = page;
    this.#aborter?.abort();
    const { signal } = (this.#aborter = new AbortController());
    const { route, pages } = this.#entry;
    this.#label.textContent = `Page ${number(page)} of ${number(pages)}`;
    [this.#previous.disabled, this.#next.disabled] = [page <= 1, page >= pages];
    this.element.ariaBusy = "true";
    try {
      const file = await this.#api.file(`${route}/pages/${page}`, signal);
      // CSS would scale a canvas down too roughly for small print.
      const resizeWidth = Math.ceil((this.element.clientWidth || USUAL_WIDTH) * devicePixelRatio);
      const picture = await createImageBitmap(file, { resizeWidth, resizeQuality: "high" });
      if (!signal.aborted) this.#draw(picture);
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      if (signal.aborted) return;
      this.element.hidden = error.code === "no_page_pictures";
      this.#canvas.hidden = true;
      this.#problem.textContent = error.message;
    }
    if (!signal.aborted) this.element.ariaBusy = null;
  }

  #draw(picture) {
    const { width, height } = picture;
    Object.assign(this.#canvas, { width, height, hidden: false, ariaLabel: `Page ${this.#page}` });
    this.#canvas.getContext("bitmaprenderer").transferFromImageBitmap(picture);
    this.#problem.textContent = "";
    this.element.hidden = false;
  }
}
