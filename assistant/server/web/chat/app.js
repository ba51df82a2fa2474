// The page for a user: their list of conversations, the open conversation and the memory panel.

import { acceptDrops } from "../documents/drop.js";
import { button, fill, h } from "../lib/dom.js";
import { coalesced, whileVisible } from "../lib/schedule.js";
import { MemoryPanel } from "../memory/panel.js";
import { newId } from "../net/api.js";
import { Connection } from "../net/connection.js";
import { hashParams, linkTo } from "../net/session.js";
import { Thread } from "../net/thread.js";
import { Shell } from "../shell.js";
import { ConversationList } from "./conversations.js";
import { offlineLabel } from "./offline.js";
import { ConversationSearch } from "./search.js";
import { ChatView } from "./view.js";

// The server sends no event when upkeep writes summaries or key info, so the page polls for them.
const REFRESH_MS = 10_000;

export class ChatApp {
  #api;
  #me;
  #connection;
  #list;
  #search;
  #memory;
  #shell;
  #thread;
  #view;
  #main = h("div.view");
  #offline = offlineLabel();
  #refresh = coalesced(() =>
    Promise.all([this.#list.refresh(), this.#search.refresh(), this.#memory.refresh()]),
  );

  constructor(api, me) {
    this.#api = api;
    this.#me = me;
    this.#connection = new Connection(api, me.user, this.#offline.onStatus);
    this.#memory = new MemoryPanel(api);
    this.#list = new ConversationList(api, me.user, {
      onChange: () => this.#showTitle(),
      onDeleted: (id) => (id === this.#thread.id ? this.#startNew() : this.#refresh()),
    });
    this.#search = new ConversationSearch(api, { onToggle: (isOn) => (this.#list.element.hidden = isOn) });
    this.#shell = new Shell({
      account: me.user,
      detail: me.model,
      list: [
        h(
          "div.new",
          button("plus", "New conversation", () => {
            this.#search.clear();
            this.#startNew();
          }),
        ),
        this.#search.box,
        this.#search.results,
        this.#list.element,
      ],
      main: this.#main,
      panelName: "Memory",
      panel: this.#memory.element,
    });
  }

  mount(parent) {
    fill(
      parent,
      this.#shell.element,
      acceptDrops((files) => this.#view.attach(files)),
    );
    addEventListener("hashchange", () => this.#open());
    addEventListener("keydown", (event) => {
      if (event.key !== "k" || !(event.ctrlKey || event.metaKey) || document.querySelector("dialog[open]"))
        return;
      event.preventDefault();
      this.#shell.closeDrawers();
      this.#shell.showList();
      this.#search.focus();
    });
    whileVisible(this.#refresh, REFRESH_MS);
    this.#open();
  }

  #startNew() {
    history.pushState(null, "", linkTo({ conversation: newId() }));
    this.#open({ isNew: true });
  }

  /** Opens the conversation in the URL. A new one gets its id at once, so that a reload returns to it. */
  #open({ isNew = !hashParams().conversation } = {}) {
    const id = hashParams().conversation || newId();
    const at = Number(hashParams().at) || undefined;
    history.replaceState(null, "", linkTo({ conversation: id }));
    const thread = new Thread(this.#api, this.#connection, id);
    this.#thread?.close();
    this.#thread = thread;
    this.#view = new ChatView(thread, this.#me, {
      onUploaded: this.#refresh,
      onInspect: (reply) => {
        this.#memory.inspect(reply);
        this.#shell.showPanel();
      },
    });
    for (const type of ["stored", "deleted", "handoff"]) thread.on(type, this.#refresh);
    thread.on("change", () => this.#showTitle());
    fill(this.#main, this.#view.element);
    fill(this.#shell.actions, this.#offline.element, this.#view.askButton);
    this.#list.select(id);
    this.#memory.show(thread);
    this.#showTitle();
    this.#shell.closeDrawers();
    this.#view.composer.focus();
    this.#refresh();
    thread.open({ isNew, at });
  }

  #showTitle() {
    const { id, hasOlder, messages } = this.#thread;
    const opening = messages.find(({ role, text }) => role === "user" && text)?.text.slice(0, 80);
    // A listed conversation has no title if its opening is forgotten, or is a secret.
    const title = this.#list.titleOf(id) ?? this.#search.titleOf(id) ?? (hasOlder ? "" : opening);
    this.#shell.setTitle(title || (messages.length ? "Conversation" : "New conversation"));
  }
}
