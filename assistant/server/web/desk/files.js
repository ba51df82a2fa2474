// The files that the customer has attached during the handoff, above the agent's message box.

import { openDocument } from "../documents/viewer.js";
import { cachedRenderer, h, syncChildren } from "../lib/dom.js";
import { icon } from "../lib/icons.js";

export class SharedFiles {
  element = h("div.chips.shared-files", { role: "group", "aria-label": "The customer's files" });
  #thread;
  #requests = 0;
  #nodesFor = cachedRenderer(({ id, filename }) =>
    h(
      "button.chip",
      { onclick: () => openDocument(this.#thread.api, { document: id, filename }) },
      icon("file"),
      h("span.clip", filename),
    ),
  );

  constructor(thread) {
    this.#thread = thread;
  }

  async refresh() {
    const request = ++this.#requests;
    const { files } = await this.#thread.api.get(`${this.#thread.route}/handoff/files`);
    if (request === this.#requests) syncChildren(this.element, this.#nodesFor(files));
  }

  clear() {
    this.#requests++;
    this.element.replaceChildren();
  }
}
