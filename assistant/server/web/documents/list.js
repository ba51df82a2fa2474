// The list of documents that a conversation can use.

import { confirmAction } from "../lib/dialogs.js";
import { cachedRenderer, h, iconButton, syncChildren } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { coalesced } from "../lib/schedule.js";
import { path } from "../net/api.js";
import { readingLabel, troubleWith } from "./status.js";
import { openDocument } from "./viewer.js";

const PROGRESS_MS = 2000;

export class DocumentList {
  element = h("ul.items");
  #thread;
  #empty = h("li.muted", "Drop a document, a spreadsheet or slides anywhere on the page.");
  #nodesFor = cachedRenderer((entry) => this.#render(entry));
  #refreshSoon = coalesced(() => this.element.checkVisibility() && this.refresh(), PROGRESS_MS);

  constructor(thread) {
    this.#thread = thread;
  }

  async refresh() {
    const { documents } = await this.#thread.api.get("documents");
    const visible = documents.filter(({ conversation }) => [null, this.#thread.id].includes(conversation));
    syncChildren(this.element, visible.length ? this.#nodesFor(visible) : [this.#empty]);
    if (visible.some(({ status }) => status === "reading")) this.#refreshSoon();
  }

  #render(entry) {
    const { id, filename, status, version, tokens, conversation } = entry;
    const trouble = troubleWith(entry);
    const detail = {
      reading: () => `${readingLabel(entry)}…`,
      failed: () => trouble,
      ready: () =>
        [count(tokens, "token"), !conversation && "in every conversation", trouble].filter(Boolean).join(" · "),
    }[status]();
    const open = () => openDocument(this.#thread.api, { document: id, filename });
    return h(
      "li.item",
      h(
        "button.entry",
        { onclick: open, disabled: !version },
        icon(trouble ? "alert" : "file"),
        h("span.grow", h("span.clip", filename), h("span.muted", detail)),
      ),
      h(
        "div.tools",
        iconButton("trash", `Delete ${filename}`, () => this.#delete(id, filename)),
      ),
    );
  }

  #delete(id, filename) {
    confirmAction({
      title: "Delete this document?",
      text:
        `“${filename}” will be erased, with its key info and the quotes in citations. ` +
        "Replies that cite or repeat it stay in your transcripts, but are hidden from the assistant. " +
        "It can still see your own messages, and any reply that used wholly different words and no citation.",
      action: "Delete",
      isDestructive: true,
      perform: () => this.#thread.api.delete(path`documents/${id}`).then(() => this.refresh()),
    });
  }
}
