// What an agent reads instead of the whole conversation. Every point opens its sources.

import { openSheet } from "../lib/dialogs.js";
import { button, fill, h } from "../lib/dom.js";
import { factLine } from "../memory/key-info.js";
import { section } from "../memory/section.js";
import { openSource } from "../memory/source.js";
import { originals } from "../memory/summaries.js";
import { ApiError } from "../net/api.js";

export class Brief {
  #thread;
  #points = h("div");

  constructor(thread, reason) {
    this.#thread = thread;
    const who = [
      h("p.figure", h("strong", thread.api.user)),
      reason && h("p", { dir: "auto" }, `“${reason}”`),
    ];
    this.element = [section("Who", h("div", who)), this.#points];
    this.#load();
  }

  async #load() {
    fill(this.#points, h("p.working", { role: "status" }, h("span.pulse"), "Writing the brief"));
    const again = h(
      "div.buttons",
      button("history", "Write it again", () => this.#load()),
    );
    try {
      const brief = await this.#thread.api.get(`${this.#thread.route}/brief`);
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
      fill(this.#points, h("p.problem", error.message), again);
    }
  }

  #list(points, ifEmpty) {
    const items = points.map((point) => h("li", { dir: "auto" }, point.text, this.#citations(point)));
    return items.length ? h("ul.points", items) : h("p.muted", ifEmpty);
  }

  #citations({ message_ids: ids, turns = [] }) {
    const { api, id: conversation } = this.#thread;
    const openTurns = async (range) =>
      openSheet("excerpt", "Source", h("div.sheet-body", await originals(this.#thread, ...range)));
    const openers = [
      ...ids.map((id) => () => openSource(api, { conversation, message_id: id })),
      ...turns.map((range) => () => openTurns(range)),
    ];
    return openers.map((onclick, at) =>
      h("button.cite", { onclick, "aria-label": `Source ${at + 1}` }, `${at + 1}`),
    );
  }

  /** An agent may read only this conversation, so a fact from another has no link. */
  #facts(facts) {
    const { api, id } = this.#thread;
    const source = (fact) =>
      fact.message_id &&
      fact.conversation === id &&
      h("button.link", { onclick: () => openSource(api, fact) }, "Source");
    const items = facts.map((fact) => h("li.item", factLine(fact), source(fact)));
    return items.length ? h("ul.items", items) : h("p.muted", "None yet.");
  }
}
