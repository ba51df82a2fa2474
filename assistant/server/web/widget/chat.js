// The widget's chat for one user: their open conversation, and the buttons that change it.

import { offlineLabel } from "../chat/offline.js";
import { ChatView } from "../chat/view.js";
import { acceptDrops } from "../documents/drop.js";
import { showPassage } from "../documents/passage.js";
import { fill, h, iconButton } from "../lib/dom.js";
import { isVisitor } from "../lib/owners.js";
import { coalesced, whileVisible } from "../lib/schedule.js";
import { ErasureWatch } from "../memory/erasures.js";
import { newId } from "../net/api.js";
import { Connection } from "../net/connection.js";
import { CustomerThread, isShown } from "./customer-thread.js";
import { chooseConversation } from "./earlier.js";
import { watchUnread } from "./unread.js";

// Slower than the full page, since all visitors share one rate limit.
const ERASURE_POLL_MS = 30_000;
const EXPLANATIONS = {
  ask: "They will see this conversation, and the details that you have given in it.",
  edit: "Its reply is replaced.",
  delete: "It will be erased. Replies that repeat it stay.",
};

export class WidgetChat {
  element = h("div.view");
  actions = h(
    "div.actions",
    iconButton("history", "Your conversations", () => this.#choose()),
    iconButton("plus", "New conversation", () => this.#switchTo(newId(), { isNew: true })),
  );
  #host;
  #api;
  #me;
  #connection;
  #thread;
  #view;
  #leaving;
  #drops;
  #checkErasures;
  #offline = offlineLabel();

  constructor(host, api, me) {
    this.#host = host;
    this.#api = api;
    this.#me = me;
    this.#connection = new Connection(api, me.user, this.#offline.onStatus);
    this.#drops = this.#isCustomer && acceptDrops((files) => this.#view.attach(files));
    const erasures = new ErasureWatch(api, () => this.#dropCopies());
    this.#checkErasures = coalesced(() => host.isOpen && erasures.check());
    whileVisible(this.#checkErasures, ERASURE_POLL_MS);
    host.addEventListener("shown", this.#checkErasures);
  }

  get isBusy() {
    return Boolean(this.#thread?.isBusy);
  }

  /** Opens the conversation that was open last in this browser, or else the user's latest. */
  async resume() {
    const latest = async () =>
      (await this.#api.get("conversations", { limit: 1, write_titles: false })).conversations[0]?.id;
    const id = this.#host.storage.getItem(this.#conversationKey) ?? (await latest());
    this.#open(id ?? newId(), { isNew: !id });
  }

  focus() {
    this.#view.composer.focus();
  }

  close() {
    this.#leaving?.abort();
    this.#thread?.close();
    this.#connection.close();
  }

  get #isCustomer() {
    return !isVisitor(this.#me.user);
  }

  get #conversationKey() {
    return `conversation ${this.#me.user}`;
  }

  /** Drops what was fetched before an erasure: an open list or passage, and the replies' quotes. */
  #dropCopies() {
    for (const sheet of document.querySelectorAll("dialog.sheet")) sheet.close();
    return this.#thread?.refetch();
  }

  #choose() {
    return chooseConversation(this.#api, this.#me.user, this.#thread.id, (id) => this.#switchTo(id));
  }

  #switchTo(id, options) {
    this.#open(id, options);
    this.focus();
  }

  #open(id, { isNew = false } = {}) {
    this.#host.storage.setItem(this.#conversationKey, id);
    this.#leaving?.abort();
    this.#thread?.close();
    this.#leaving = new AbortController();
    const thread = (this.#thread = new CustomerThread(this.#api, this.#connection, id));
    this.#view = new ChatView(thread, this.#me, {
      canAttach: this.#isCustomer,
      explanations: EXPLANATIONS,
      hasPanel: false,
      onUploaded: this.#checkErasures,
      adaptTranscript: (options) => ({
        ...options,
        empty: h("div.welcome", h("h2", { dir: "auto" }, this.#host.look.greeting)),
        isShown,
        citesByLink: true,
        onCite: showPassage,
      }),
    });
    thread.on("deleted", this.#checkErasures);
    watchUnread(this.#host, this.#me.user, thread, {
      signal: this.#leaving.signal,
      // The customer would not see what the agent writes in a conversation that they have left.
      onHandoff: (isHandedOff) => (this.actions.hidden = isHandedOff),
    });
    const footer = h("footer.help", this.#offline.element, this.#view.askButton);
    fill(this.element, this.#view.element, footer, this.#drops);
    thread.open({ isNew });
  }
}
