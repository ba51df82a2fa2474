// The marks between the pages of a document's text, and which page is being read.

import { h } from "../lib/dom.js";
import { number } from "../lib/format.js";

export class TextPages {
  #starts;
  #marks;

  /** `starts` holds the index in the text at which each page starts. */
  constructor(starts) {
    this.#starts = starts;
    this.#marks = starts.map((_, at) => h("p.page-mark", `Page ${number(at + 1)}`));
  }

  get count() {
    return this.#starts.length;
  }

  /** Returns the number of the page that holds an index, from 1. */
  at(index) {
    return this.#starts.findLastIndex((start) => start <= index) + 1 || 1;
  }

  startOf(page) {
    return this.#starts[page - 1];
  }

  scrollTo(page) {
    this.#marks[page - 1]?.scrollIntoView();
  }

  /** Returns the elements of `blocks`, a map from start index to element, with the marks among them. */
  among(blocks) {
    const marks = this.#marks.map((mark, at) => [this.#starts[at], mark]);
    return [...marks, ...blocks].sort(([a], [b]) => a - b).map(([, element]) => element);
  }

  /** Returns `page` while any of it shows in `scroller`, and otherwise the page at the top. */
  inSight(scroller, page) {
    const { top, bottom } = scroller.getBoundingClientRect();
    const [first, last] = [top + 1, bottom].map(
      (edge) => this.#marks.findLastIndex((mark) => mark.getBoundingClientRect().top <= edge) + 1 || 1,
    );
    return first <= page && page <= last ? page : first;
  }
}
