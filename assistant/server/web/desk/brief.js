// The brief: a summary of a conversation for an agent, in which every point links to its sources.

import { openSheet } from "../lib/dialogs.js";
import { button, fill, h } from "../lib/dom.js";
import { factLine } from "../memory/key-info.js";
import { section } from "../memory/section.js";
import { openSource } from "../memory/source.js";
import { renderTurns } from "../memory/summaries.js";
import { ApiError } from "../net/api.js";

/** Closes the sheets that show a brief's original messages. */
export function closeSources() {
  for (const sheet of document.querySelectorAll("dialog.excerpt")) sheet.close();
}

export class Brief {
  #thread;
  #revision;
  #requests = 0;
  #reason = h("p", { dir: "auto" });
  #points = h("div");

  constructor(thread) {
    this.#thread = thread;
    const who = h("div", h("p.figure", h("strong", thread.api.user)), this.#reason);
    this.element = [section("Who", who), this.#points];
  }

  /**
   * Updates the brief from its row in the waiting list. A new `revision` means that something may have been
   * erased, so the brief is loaded again.
   */
  update({ reason, revision }) {
    const quoted = reason && `“${reason}”`;
    if (this.#reason.textContent !== quoted) this.#reason.textContent = quoted;
    this.#reason.hidden = !reason;
    if (revision === this.#revision) return;
    this.#revision = revision;
    closeSources();
    this.#load();
  }

  async #load() {
    const request = ++this.#requests;
    fill(this.#points, h("p.working", { role: "status" }, h("span.pulse"), "Writing the brief"));
    const again = h(
      "div.buttons",
      button("history", "Write it again", () => this.#load()),
    );
    try {
      const brief = await this.#thread.api.get(`${this.#thread.route}/brief`);
      if (request !== this.#requests) return;
      fill(
        this.#points,
        brief.incomplete && h("p.problem", `The brief is incomplete. ${brief.incomplete}`),
        section("Open", this.#list(brief.open, "Nothing was found to be open.")),
        section("Tried", this.#list(brief.tried, "Nothing was found to have been tried.")),
        section("Key info", this.#facts(brief.key_info)),
        brief.earlier.length > 0 && section("Earlier", this.#list(brief.earlier)),
        again,
      );
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      if (request === this.#requests) fill(this.#points, h("p.problem", error.message), again);
    }
  }

  #list(points, ifEmpty) {
    const items = points.map((point) => h("li", { dir: "auto" }, point.text, this.#citations(point)));
    return items.length ? h("ul.points", items) : h("p.muted", ifEmpty);
  }

  #citations({ message_ids: ids, turns = [] }) {
    const { api, id: conversation } = this.#thread;
    const openTurns = async (range) =>
      openSheet("excerpt", "Source", h("div.sheet-body", await renderTurns(this.#thread, ...range)));
    const openers = [
      ...ids.map((id) => () => openSource(api, { conversation, message_id: id })),
      ...turns.map((range) => () => openTurns(range)),
    ];
    return openers.map((onclick, at) =>
      h("button.cite", { onclick, "aria-label": `Source ${at + 1}` }, `${at + 1}`),
    );
  }

  #facts(facts) {
    const source = (fact) =>
      fact.message_id
        ? h("button.link", { onclick: () => openSource(this.#thread.api, fact) }, "Source")
        : h("span.muted", "Typed in");
    const items = facts.map((fact) => h("li.item", factLine(fact), source(fact)));
    return items.length ? h("ul.items", items) : h("p.muted", "None yet.");
  }
}
