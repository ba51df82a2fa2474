// The memory panel: what one reply used, and the stored key info, summaries and documents.

import { DocumentList } from "../documents/list.js";
import { fill, h } from "../lib/dom.js";
import { time } from "../lib/format.js";
import { inBackground } from "../lib/schedule.js";
import { ErasureWatch } from "./erasures.js";
import { KeyInfo } from "./key-info.js";
import { recalledTurns } from "./recalled.js";
import { section } from "./section.js";
import { SummaryTree } from "./summaries.js";
import { renderUsage } from "./usage.js";

export class MemoryPanel {
  #api;
  #keyInfo;
  #erasures;
  #thread;
  #summaryTree;
  #documentList;
  #reply;
  #newest;
  #turn = h("div");
  #turnNote = h("span");
  #recalled = h("div");
  #summaries = h("div");
  #documents = h("div");

  constructor(api) {
    this.#api = api;
    this.#erasures = new ErasureWatch(api, () => this.#dropCopies());
    this.#keyInfo = new KeyInfo(api, () => this.refresh());
    this.element = h(
      "div.sections",
      section("This turn", this.#turn, this.#turnNote),
      section("Recalled", this.#recalled),
      section("Key info", this.#keyInfo.element),
      section("Summaries", this.#summaries),
      section("Documents", this.#documents),
    );
    new IntersectionObserver(() => inBackground(() => this.refresh())).observe(this.element);
  }

  show(thread) {
    this.#thread = thread;
    this.#summaryTree = new SummaryTree(thread);
    this.#documentList = new DocumentList(thread, () => this.refresh());
    fill(this.#summaries, this.#summaryTree.element);
    fill(this.#documents, this.#documentList.element);
    this.inspect((this.#newest = undefined));
    thread.on("change", () => {
      const replies = thread.messages.filter((message) => message.usage);
      const newest = replies.findLast(({ superseded }) => !superseded);
      const isStale = newest?.id !== this.#newest?.id || !replies.some(({ id }) => id === this.#reply?.id);
      this.#newest = newest;
      if (isStale) this.inspect(this.#newest);
    });
  }

  /** Shows one reply's turn, until a newer reply comes. */
  inspect(reply) {
    this.#reply = reply;
    fill(this.#turnNote, reply && reply.id !== this.#newest?.id && `the reply at ${time(reply.created_at)}`);
    fill(
      this.#turn,
      reply ? renderUsage(reply) : h("p.muted", "After a reply, this shows how its token budget was spent."),
    );
    fill(this.#recalled, recalledTurns(this.#api, reply));
  }

  /** Looks for erasures even while the panel is closed, because the transcript holds copies too. */
  async refresh() {
    await this.#erasures.check();
    if (!this.element.checkVisibility()) return;
    await Promise.all([this.#keyInfo, this.#summaryTree, this.#documentList].map((part) => part?.refresh()));
  }

  /** Drops whatever was fetched before an erasure: passages, histories, open sources, quotes and tools' results. */
  async #dropCopies() {
    for (const sheet of document.querySelectorAll("dialog.sheet")) sheet.close();
    this.inspect(this.#reply);
    this.#summaryTree?.clear();
    this.#keyInfo.redraw();
    await this.#thread?.refetch();
  }
}
