// The brief: a summary of a conversation for an agent, in which every point links to its sources.

import { openSheet } from "../lib/dialogs.js";
import { button, fill, h } from "../lib/dom.js";
import { factLine } from "../memory/key-info.js";
import { section } from "../memory/section.js";
import { openSource } from "../memory/source.js";
import { renderTurns } from "../memory/summaries.js";
import { ApiError } from "../net/api.js";
import { customerName } from "./waiting-list.js";

const SLOW_MS = 8000;
const SLOW = "The model is slow to answer. You need not wait for it.";

export class Brief {
  #thread;
  #revision;
  #loading = new AbortController();
  #isClosed = false;
  #reason = h("p", { dir: "auto" });
  #points = h("div");

  constructor(thread, row) {
    this.#thread = thread;
    const name = customerName(row);
    const owner = name !== row.user && h("p.muted", row.user);
    this.element = [
      section("Who", h("div", h("p.figure", h("strong", name)), owner, this.#reason)),
      this.#points,
    ];
    if (row.state !== "bot") this.update(row);
  }

  /**
   * Updates the brief from its row in the waiting list. A new `revision` means that something may have been
   * erased, so the brief is loaded again.
   */
  update({ reason, revision }) {
    if (this.#isClosed) return;
    const quoted = reason && `“${reason}”`;
    if (this.#reason.textContent !== quoted) this.#reason.textContent = quoted;
    this.#reason.hidden = !reason;
    if (revision === this.#revision) return;
    this.#revision = revision;
    closeSheets();
    this.#load();
  }

  /** Clears the brief for good, since no erasure would reach it any more. */
  close() {
    this.#isClosed = true;
    this.#loading.abort();
    closeSheets();
    this.#reason.textContent = "";
    fill(this.#points, h("p.muted", "The brief is shown only while the conversation is with the desk."));
  }

  /** Shows at once all that needs no model, and then what the model writes. */
  async #load() {
    this.#loading.abort();
    const { signal } = (this.#loading = new AbortController());
    const { api, route } = this.#thread;
    const get = (query) => api.request("GET", `${route}/brief`, { query, signal });
    const label = h("span", "Writing the brief");
    const status = h("div", { role: "status" }, h("p.working", h("span.pulse"), label));
    const [facts, written] = [h("div.known"), h("div")];
    const timer = setTimeout(() => (label.textContent = SLOW), SLOW_MS);
    const again = h(
      "div.buttons",
      button("history", "Write it again", () => this.#load()),
    );
    fill(this.#points, facts, status, written);
    try {
      const quick = await get({ quick: true });
      fill(facts, section("Key info", this.#facts(quick.key_info)));
      fill(
        written,
        section("Open", this.#list(quick.open, "Nothing has been asked yet.")),
        this.#earlier(quick),
      );
      const brief = await get();
      fill(facts, section("Key info", this.#facts(brief.key_info)));
      fill(status, brief.incomplete && h("p.problem", `The brief is incomplete. ${brief.incomplete}`));
      fill(
        written,
        section("Open", this.#list(brief.open, "Nothing was found to be open.")),
        !brief.incomplete &&
          section("Tried", this.#list(brief.tried, "Nothing was found to have been tried.")),
        this.#earlier(brief),
      );
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      fill(status, h("p.problem", error.message));
    }
    clearTimeout(timer);
    written.append(again);
  }

  #earlier({ earlier }) {
    return earlier.length > 0 && section("Earlier", this.#list(earlier));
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

/** Closes the sheets that show the customer's messages, pictures and files. */
function closeSheets() {
  for (const sheet of document.querySelectorAll("dialog.sheet")) sheet.close();
}
