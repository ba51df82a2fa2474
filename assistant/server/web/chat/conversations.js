// The list of conversations in the sidebar.

import { confirmAction, field } from "../lib/dialogs.js";
import { button, cachedRenderer, h, iconButton, syncChildren } from "../lib/dom.js";
import { ago, count } from "../lib/format.js";
import { inBackground } from "../lib/schedule.js";
import { path } from "../net/api.js";
import { Listing } from "../net/listing.js";
import { clearConversation, onSavedChange, unfinishedConversations } from "../net/saved.js";
import { linkTo } from "../net/session.js";

const PAGE = 50;
const TITLE_CHARS = 200;
const OPENING_CHARS = 80;
const TITLE_POLL_MS = 500;

export class ConversationList {
  #api;
  #user;
  #onDeleted;
  #titleTimer;
  #titlePolls = 0;
  #listing;
  #current;
  #rows = h("ul.rows");
  #nodesFor = cachedRenderer((row) => this.#render(row));
  #more = button(null, "Show more", () => this.#listing.extend());
  element = h("nav", { "aria-label": "Conversations" }, this.#rows, this.#more);

  constructor(api, user, { onChange, onDeleted }) {
    this.#api = api;
    this.#user = user;
    this.#onDeleted = onDeleted;
    this.#more.hidden = true;
    this.#listing = new Listing(api, "conversations", "conversations", PAGE, () => {
      this.#show();
      this.#awaitTitles();
      onChange();
    });
    onSavedChange(() => this.#show());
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

  /** Looks again while upkeep is writing a title, less and less often in case the model is down. */
  #awaitTitles() {
    clearTimeout(this.#titleTimer);
    if (!this.#listing.items.some((each) => each.title_pending)) this.#titlePolls = 0;
    else {
      const pause = TITLE_POLL_MS * 1.5 ** Math.min(this.#titlePolls++, 20);
      this.#titleTimer = setTimeout(() => inBackground(() => this.refresh()), pause);
    }
  }

  /** Returns the rows to show: first those that only this browser knows of, and then the server's. */
  #describe() {
    const unfinished = new Map(unfinishedConversations(this.#user).map((each) => [each.id, each]));
    const markOf = (id) => unfinished.has(id) && (unfinished.get(id).isUnsent ? "Not sent" : "Draft");
    const stored = this.#listing.items.map(({ id, title, message_count: messages, updated_at: updated }) => ({
      id,
      title: title.trim() || "Untitled",
      mark: id !== this.#current && markOf(id),
      detail: `${ago(updated)} · ${count(messages, "message")}`,
    }));
    const local = [...unfinished.values()]
      .filter(({ id }) => !stored.some((row) => row.id === id))
      .map(({ id, text }) => ({
        id,
        title: text.trim().slice(0, OPENING_CHARS) || "New conversation",
        mark: markOf(id),
      }));
    return [...local, ...stored];
  }

  #show() {
    const rows = this.#describe();
    const nodes = this.#nodesFor(rows);
    nodes.forEach(
      (node, at) => (node.firstChild.ariaCurrent = rows[at].id === this.#current ? "page" : null),
    );
    syncChildren(this.#rows, nodes);
    this.#more.hidden = !this.#listing.hasMore;
  }

  #render({ id, title, mark, detail }) {
    const link = h(
      "a",
      { href: linkTo({ conversation: id }) },
      h("div.clip", { dir: "auto" }, title),
      h("div.clip.muted", mark && h("span.unfinished", mark), mark && detail && " · ", detail),
    );
    return h(
      "li",
      { "data-id": id },
      link,
      detail && iconButton("edit", `Rename “${title}”`, () => this.#rename(id, title)),
      iconButton("trash", `Delete “${title}”`, () => this.#delete(id, title)),
    );
  }

  #rename(id, title) {
    const input = field("Title", { name: "title", value: title, maxlength: TITLE_CHARS, dir: "auto" });
    confirmAction({
      title: "Rename this conversation",
      text: "Leave it empty to have a title chosen for you.",
      fields: input,
      action: "Rename",
      perform: async (given) => {
        await this.#api.patch(path`conversations/${id}`, given);
        await this.refresh();
      },
    });
    input.querySelector("input").select();
  }

  #delete(id, title) {
    confirmAction({
      title: "Delete this conversation?",
      text:
        `“${title}” will be erased, with the key info that came from it and the files that no other conversation has. ` +
        "Replies in other conversations that repeat it stay there, but are hidden from the assistant. " +
        "It can still see your other messages, and any reply that used wholly different words.",
      action: "Delete",
      isDestructive: true,
      perform: async () => {
        await this.#api.delete(path`conversations/${id}`);
        clearConversation(this.#user, id);
        this.#onDeleted(id);
      },
    });
  }
}
