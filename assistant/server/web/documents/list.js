// The list of documents that a conversation can use.

import { confirmAction } from "../lib/dialogs.js";
import { cachedRenderer, h, iconButton, syncChildren } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { coalesced } from "../lib/schedule.js";
import { path } from "../net/api.js";
import { isSeenFrom, readingLabel, troubleWith } from "./status.js";
import { openDocument } from "./viewer.js";

const PROGRESS_MS = 2000;

export class DocumentList {
  element = h("ul.items");
  #thread;
  #onErased;
  #empty = h("li.muted", "Drop a document, a spreadsheet or slides anywhere on the page.");
  #nodesFor = cachedRenderer((entry) => this.#render(entry));
  #refreshSoon = coalesced(() => this.element.checkVisibility() && this.refresh(), PROGRESS_MS);

  /** `onErased` is to refresh this list, and whatever else may show the erased text. */
  constructor(thread, onErased) {
    this.#thread = thread;
    this.#onErased = onErased;
  }

  async refresh() {
    const { documents } = await this.#thread.api.get("documents");
    const visible = documents.filter((entry) => isSeenFrom(entry, this.#thread.id));
    syncChildren(this.element, visible.length ? this.#nodesFor(visible) : [this.#empty]);
    if (visible.some(({ status }) => status === "reading")) this.#refreshSoon();
  }

  #render(entry) {
    const { id, filename, status, version, tokens, conversation, earlier_version: hasEarlier } = entry;
    const trouble = troubleWith(entry);
    const others = entry.also_in.length;
    const notes = [
      !conversation && "in every conversation",
      others && `also in ${count(others, "other conversation")}`,
      hasEarlier && "earlier version kept",
      trouble,
    ];
    const detail = {
      reading: () => `${readingLabel(entry)}…`,
      failed: () => trouble,
      ready: () => [count(tokens, "token"), ...notes].filter(Boolean).join(" · "),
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
        hasEarlier &&
          iconButton("history", `Erase the earlier version of ${filename}`, () => this.#eraseEarlier(entry)),
        others > 0 &&
          iconButton("close", `Take ${filename} out of this conversation`, () => this.#detach(id)),
        iconButton("trash", `Delete ${filename}`, () => this.#delete(id, filename, others)),
      ),
    );
  }

  #eraseEarlier({ id, filename }) {
    confirmAction({
      title: "Erase the earlier version?",
      text:
        `The text that “${filename}” had before you replaced it will be erased, with its quotes in citations. ` +
        "Replies that cite or repeat what you removed stay in your transcripts, but are hidden from the assistant.",
      action: "Erase",
      isDestructive: true,
      perform: () => this.#thread.api.delete(path`documents/${id}/earlier`).then(this.#onErased),
    });
  }

  async #detach(id) {
    await this.#thread.api.delete(path`conversations/${this.#thread.id}/documents/${id}`);
    await this.refresh();
  }

  #delete(id, filename, others) {
    const where = others ? ` here and in ${count(others, "other conversation")}` : "";
    confirmAction({
      title: "Delete this document?",
      text:
        `“${filename}” will be erased${where}, with its key info and the quotes in citations. ` +
        "Replies that cite or repeat it stay in your transcripts, but are hidden from the assistant. " +
        "It can still see your own messages, and any reply that used wholly different words and no citation.",
      action: "Delete",
      isDestructive: true,
      perform: () => this.#thread.api.delete(path`documents/${id}`).then(this.#onErased),
    });
  }
}
