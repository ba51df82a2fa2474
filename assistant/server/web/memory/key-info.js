// Key info: each current value, with its history and its source, to edit, pin or forget.

import { openDocument } from "../documents/viewer.js";
import { confirmAction, field } from "../lib/dialogs.js";
import { button, cachedRenderer, disclosure, h, syncChildren } from "../lib/dom.js";
import { day, withSpaces } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { path } from "../net/api.js";
import { Listing } from "../net/listing.js";
import { openSource } from "./source.js";

const PAGE = 12;

export class KeyInfo {
  #api;
  #onForgotten;
  #listing;
  #list = h("div.facts");
  #empty = h("p.muted", "Names, numbers and preferences collect here, from every conversation.");
  #more = button(null, "Show more", () => this.#listing.extend());
  #nodesFor = cachedRenderer((fact) => this.#render(fact));
  #withdrawn;
  #withdrawnList = h("div.facts");
  #moreWithdrawn = button(null, "Show more", () => this.#withdrawn.extend());
  #withdrawnNodesFor = cachedRenderer((fact) => this.#render(fact));
  #past = h(
    "div",
    { hidden: true },
    h("p.muted", "No longer true"),
    this.#withdrawnList,
    this.#moreWithdrawn,
  );
  element = h(
    "div",
    this.#list,
    h(
      "div.buttons",
      button("plus", "Add", () => this.#add()),
      this.#more,
    ),
    this.#past,
  );

  constructor(api, onForgotten) {
    this.#api = api;
    this.#onForgotten = onForgotten;
    this.#more.hidden = true;
    this.#listing = new Listing(api, "key-info", "facts", PAGE, () => this.#show());
    this.#withdrawn = new Listing(api, "key-info", "facts", PAGE, () => this.#showWithdrawn(), {
      withdrawn: true,
    });
  }

  refresh() {
    return Promise.all([this.#listing.refresh(), this.#withdrawn.refresh()]);
  }

  /** Renders every fact anew, since an erasure can change a history and leave the current value. */
  redraw() {
    this.#nodesFor([]);
    this.#withdrawnNodesFor([]);
    this.#show();
    this.#showWithdrawn();
  }

  /** Shows the facts. One that has changed is rendered again, and stays open if it was. */
  #show() {
    const opened = new Set(
      [...this.#list.children].filter((node) => node.open).map((node) => node.dataset.id),
    );
    const nodes = this.#nodesFor(this.#listing.items);
    syncChildren(this.#list, nodes.length ? nodes : [this.#empty]);
    for (const node of nodes) node.open = opened.has(node.dataset.id);
    this.#more.hidden = !this.#listing.hasMore;
  }

  #showWithdrawn() {
    syncChildren(this.#withdrawnList, this.#withdrawnNodesFor(this.#withdrawn.items));
    this.#past.hidden = !this.#withdrawn.items.length;
    this.#moreWithdrawn.hidden = !this.#withdrawn.hasMore;
  }

  #render(fact) {
    const route = path`key-info/${fact.id}`;
    const pin = fact.pinned && h("span.pinned", { role: "img", "aria-label": "Pinned" }, icon("pin"));
    const node = disclosure("details.fact", [factLine(fact), pin], async () => [
      fact.withheld && h("p.muted", "This may be a secret, so it is left out of the assistant's key info."),
      fact.unread && h("p.muted", "No model has read this yet, so the assistant sees it in your own words."),
      h(
        "ol.history",
        (await this.#api.get(`${route}/history`)).history.map((statement, at) =>
          this.#renderStatement(statement, at === 0),
        ),
      ),
      h(
        "div.buttons",
        button("edit", "Edit", () => this.#edit(route, fact)),
        !fact.withdrawal &&
          button("pin", fact.pinned ? "Unpin" : "Pin", () => this.#revise(route, { pinned: !fact.pinned })),
        button("trash", "Forget", () => this.#forget(route, fact)),
      ),
    ]);
    node.dataset.id = fact.id;
    return node;
  }

  #renderStatement(statement, isCurrent) {
    const open = statement.message_id ? openSource : statement.document && openDocument;
    const source = open
      ? h("button.link", { onclick: () => open(this.#api, statement) }, "Source")
      : "set by you";
    return h(
      "li",
      (!isCurrent || statement.withdrawal) && h("del", statement.value),
      h("span.muted", `${day(statement.said_at)} · `, source),
      statement.withdrawal && this.#renderWithdrawal(statement.withdrawal),
    );
  }

  #renderWithdrawal(withdrawal) {
    const action = withdrawal.merged_into ? "Merged" : "Withdrawn";
    const onclick = () => openSource(this.#api, withdrawal);
    return h("span.muted", ` · ${day(withdrawal.said_at)} · `, h("button.link", { onclick }, action));
  }

  #add() {
    const fields = [
      field("Name", { name: "key", required: true, placeholder: "delivery address" }),
      field("Value", { name: "value", required: true }),
    ];
    const perform = (fact) => this.#api.post("key-info", fact).then(() => this.refresh());
    confirmAction({ title: "Add key info", fields, action: "Remember", perform });
  }

  #edit(route, { key, value }) {
    confirmAction({
      title: "Edit key info",
      text: "The old value stays in the history.",
      fields: field(withSpaces(key), { name: "value", value, required: true }),
      action: "Save",
      perform: (changes) => this.#revise(route, changes),
    });
  }

  async #revise(route, changes) {
    await this.#api.patch(route, changes);
    await this.refresh();
  }

  #forget(route, { key }) {
    confirmAction({
      title: `Forget “${withSpaces(key)}”?`,
      text:
        "It will be erased with its history. The sentence that said it, and the messages that repeat it, " +
        "will be hidden from the assistant and from summaries. They stay in your transcripts. " +
        "The assistant can still see your documents and other key info, " +
        "and a mention in wholly different words may be missed.",
      action: "Forget",
      isDestructive: true,
      perform: () => this.#api.delete(route).then(this.#onForgotten),
    });
  }
}

export function factLine({ subject, key, value, document }) {
  const name = subject === "user" || document ? withSpaces(key) : `${subject} · ${withSpaces(key)}`;
  return h("span.fact-line", h("span.muted", name), h("span", { dir: "auto" }, value));
}
