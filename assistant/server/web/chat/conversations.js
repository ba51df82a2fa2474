// The list of conversations in the sidebar.

import { confirmAction } from "../lib/dialogs.js";
import { button, cachedRenderer, h, iconButton, syncChildren } from "../lib/dom.js";
import { ago, count } from "../lib/format.js";
import { path } from "../net/api.js";
import { Listing } from "../net/listing.js";
import { linkTo } from "../net/session.js";

const PAGE = 50;

export class ConversationList {
  #api;
  #onDeleted;
  #listing;
  #current;
  #rows = h("ul.rows");
  #nodesFor = cachedRenderer((row) => this.#render(row));
  #more = button(null, "Show more", () => this.#listing.extend());
  element = h("nav", { "aria-label": "Conversations" }, this.#rows, this.#more);

  constructor(api, { onChange, onDeleted }) {
    this.#api = api;
    this.#onDeleted = onDeleted;
    this.#more.hidden = true;
    this.#listing = new Listing(api, "conversations", "conversations", PAGE, () => {
      this.#show();
      onChange();
    });
  }

  refresh() {
    return this.#listing.refresh();
  }

  select(id) {
    this.#current = id;
    this.#show();
  }

  titleOf(id) {
    return this.#listing.items.find((each) => each.id === id)?.title;
  }

  #show() {
    const rows = this.#listing.items.map(({ id, title, last_seq: messages, updated_at: updated }) => ({
      id,
      title: title.trim() || "Untitled",
      detail: `${ago(updated)} · ${count(messages, "message")}`,
    }));
    const nodes = this.#nodesFor(rows);
    nodes.forEach(
      (node, at) => (node.firstChild.ariaCurrent = rows[at].id === this.#current ? "page" : null),
    );
    syncChildren(this.#rows, nodes);
    this.#more.hidden = !this.#listing.hasMore;
  }

  #render({ id, title, detail }) {
    const link = h(
      "a",
      { href: linkTo({ conversation: id }) },
      h("div.clip", title),
      h("div.clip.muted", detail),
    );
    return h(
      "li",
      { "data-id": id },
      link,
      iconButton("trash", `Delete “${title}”`, () => this.#delete(id, title)),
    );
  }

  #delete(id, title) {
    confirmAction({
      title: "Delete this conversation?",
      text:
        `“${title}” will be erased, with its files and the key info that came from it. ` +
        "Replies in other conversations that repeat it stay there, but are hidden from the assistant. " +
        "It can still see your other messages, and any reply that used wholly different words.",
      action: "Delete",
      isDestructive: true,
      perform: async () => {
        await this.#api.delete(path`conversations/${id}`);
        this.#onDeleted(id);
      },
    });
  }
}
