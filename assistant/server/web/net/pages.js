// Reads a conversation's log a page at a time, and knows which stretch of it has been read.
//
// The newest page is always read, since a reply in progress belongs to it. A conversation that is opened at
// an old message has a second stretch around that, and a gap between the two.

import { orIfNotFound } from "./api.js";

export const END_OF_LOG = 2 ** 31 - 1;
const PAGE = 40;

export class Pages {
  hasOlder = false;
  #api;
  #route;
  #onMessage;
  #oldest = END_OF_LOG;
  /** The messages whose `seq` lies between `after` and `before` have not been read. */
  #gap = null;

  constructor(api, route, onMessage) {
    this.#api = api;
    this.#route = route;
    this.#onMessage = onMessage;
  }

  get hasNewer() {
    return this.#gap !== null;
  }

  /** Returns whether a message belongs to the stretch that is shown, which ends at the gap. */
  shows({ seq }) {
    return !this.#gap || seq <= this.#gap.after;
  }

  reset() {
    this.#oldest = END_OF_LOG;
    this.#gap = null;
  }

  /** Reads the newest page and, if the message whose `seq` is `at` is older, the page around that. */
  async open(at = END_OF_LOG) {
    if (this.#oldest === END_OF_LOG) await this.loadOlder();
    if (at >= this.#oldest || !this.hasOlder) return;
    const end = Math.min(Math.max(at + PAGE / 2, PAGE) + 1, this.#oldest);
    const { messages, isLast } = await this.read({ before: end });
    if (!messages.length) return;
    if (end < this.#oldest) this.#gap = { after: end - 1, before: this.#oldest };
    this.#addOlder(messages, isLast);
  }

  async loadOlder() {
    const before = this.#oldest;
    const { messages, isLast } = await this.read({ before });
    if (before !== this.#oldest) return;
    this.#addOlder(messages, isLast);
    if (this.hasOlder && showsNothingNew(messages)) await this.loadOlder();
  }

  async loadNewer() {
    const gap = this.#gap;
    const { messages, isLast } = await this.read({ after: gap.after });
    if (gap !== this.#gap) return;
    for (const message of messages) if (message.seq < gap.before) this.#onMessage(message);
    const after = messages.at(-1)?.seq;
    this.#gap = isLast || after >= gap.before - 1 ? null : { ...gap, after };
    if (this.#gap && showsNothingNew(messages)) await this.loadNewer();
  }

  /** Gives up the stretch before the gap. Returns the `seq` at which the rest starts. */
  skipToNewest() {
    this.#oldest = this.#gap.before;
    this.#gap = null;
    this.hasOlder = true;
    return this.#oldest;
  }

  /** Gets one page, `before` or `after` a `seq`, without keeping it. */
  async read(place) {
    const page = this.#api.get(`${this.#route}/messages`, { ...place, limit: PAGE });
    const { messages } = await orIfNotFound(page, { messages: [] });
    return { messages, isLast: messages.length < PAGE };
  }

  #addOlder(messages, isLast) {
    for (const message of messages) this.#onMessage(message);
    this.#oldest = messages[0]?.seq ?? this.#oldest;
    this.hasOlder = !isLast && this.#oldest > 1;
  }
}

/** Superseded messages are collapsed. */
const showsNothingNew = (messages) => messages.every(({ superseded }) => superseded);
