// The scrolling list of messages. It stays at the end until the reader scrolls up, and loads earlier messages
// near the top.

import { button, cachedRenderer, h, iconButton, syncChildren } from "../lib/dom.js";
import { day } from "../lib/format.js";
import { DraftView } from "./draft.js";
import { noteText } from "./handoff-note.js";
import { renderMessage, renderSuperseded, speaker } from "./message.js";

const NEAR_END_PX = 48;
const NEAR_START_PX = 600;
const ANNOUNCED_CHARS = 1000;

export class Transcript {
  #thread;
  #empty;
  #isShown;
  #nodesFor;
  #draft = new DraftView();
  #older = button("history", "Earlier messages", () => this.#loadOlder());
  #list = h("div.messages");
  #scroller = h("section.scroller", { "aria-label": "Messages", tabindex: 0 }, this.#list);
  #jump = iconButton("down", "Go to the newest message", () => this.follow());
  #announcer = h("div.visually-hidden", { "aria-live": "polite" });
  #isFollowing = true;
  #isLoading = false;
  #lastTop = 0;
  #skip = h("button.primary.skip", { onclick: () => this.#scroller.focus() }, "Skip back over the messages");
  element = h("div.transcript", this.#scroller, this.#skip, this.#jump, this.#announcer);

  /** `options` go to `renderMessage`, and `empty` is shown while there are no messages. */
  constructor(thread, { empty, isShown = () => true, ...options }) {
    this.#thread = thread;
    this.#empty = empty;
    this.#isShown = isShown;
    const render = (item) => {
      if (item.day) return h("h2.day", item.day);
      return item.run ? renderSuperseded(item.run, options) : renderMessage(item, options);
    };
    this.#nodesFor = cachedRenderer(render, (item) => item.version ?? item);
    this.#jump.hidden = true;
    this.#scroller.addEventListener("scroll", () => this.#onScroll());
    const sizes = new ResizeObserver(() => this.#isFollowing && this.follow());
    for (const element of [this.#list, this.#scroller]) sizes.observe(element);
    thread.on("change", () => this.#render());
    thread.on("draft", () => this.#draft.show(thread.draft));
    thread.on("deleted", () => this.#announcer.replaceChildren());
    // A screen reader hears each reply once, whole, rather than piece by piece.
    const others = options.user ? ["user"] : ["assistant", "agent"];
    thread.on("stored", (message) => {
      if (message?.handoff) this.#announcer.textContent = noteText(message, options);
      if (!others.includes(message?.role) || message.superseded) return;
      this.#announcer.textContent = `${speaker(message, options.user)}: ${message.text.slice(0, ANNOUNCED_CHARS)}`;
    });
  }

  follow() {
    this.#isFollowing = this.#jump.hidden = true;
    this.#scroller.scrollTop = this.#scroller.scrollHeight;
    this.#lastTop = this.#scroller.scrollTop;
  }

  #onScroll() {
    const { scrollTop, scrollHeight, clientHeight } = this.#scroller;
    // Growing text also moves the end away, so only a move upwards stops the following.
    if (scrollHeight - scrollTop - clientHeight < NEAR_END_PX) this.#isFollowing = true;
    else if (scrollTop < this.#lastTop) this.#isFollowing = false;
    this.#jump.hidden = this.#isFollowing;
    this.#lastTop = scrollTop;
    if (scrollTop < NEAR_START_PX && this.#thread.hasOlder) this.#loadOlder();
  }

  async #loadOlder() {
    if (this.#isLoading) return;
    this.#isLoading = true;
    await this.#thread.loadOlder().finally(() => (this.#isLoading = false));
  }

  #render() {
    const { messages, draft, pendingQuestion, hasOlder, isLoaded } = this.#thread;
    const items = withDays(groupSuperseded(messages.filter(this.#isShown)));
    const nodes = this.#nodesFor(items);
    const question = messages.find(({ id }) => id === draft?.replyTo) ?? pendingQuestion;
    if ((question || draft) && !question?.superseded) {
      const last = items.findLastIndex((item) => !question || isOfTurn(item.run?.[0] ?? item, question));
      nodes.splice(last + 1, 0, this.#draft.element);
    }
    if (hasOlder) nodes.unshift(this.#older);
    if (!nodes.length && isLoaded && this.#empty) nodes.push(this.#empty);
    this.#draft.show(draft);
    this.#keepScrollPosition(() => syncChildren(this.#list, nodes));
  }

  /** Runs `change` without moving what the reader sees. Safari has no scroll anchoring to do this. */
  #keepScrollPosition(change) {
    const anchor = !this.#isFollowing && this.#list.querySelector(":scope > article");
    const before = anchor && anchor.offsetTop;
    change();
    if (anchor?.isConnected) this.#scroller.scrollTop += anchor.offsetTop - before;
  }
}

/** Returns whether a message is the question, belongs to its reply, or is a handoff's note between the two. */
function isOfTurn(message, question) {
  const isNote = message.handoff && message.turn === question.turn;
  return message === question || message.reply_to === question.id || isNote;
}

/** Returns the messages, with consecutive superseded ones grouped into one `{ run }`. */
function groupSuperseded(messages) {
  const items = [];
  for (const message of messages) {
    const { id, created_at, superseded } = message;
    if (!superseded) items.push(message);
    else if (items.at(-1)?.run) items.at(-1).run.push(message);
    else items.push({ id, created_at, run: [message] });
  }
  const version = ({ run }) => JSON.stringify(run.map(({ id }) => id));
  return items.map((item) => (item.run ? { ...item, version: version(item) } : item));
}

/** Returns the messages, with a `{ day }` before the first of each day. */
function withDays(messages) {
  const days = messages.map((message) => day(message.created_at));
  return messages.flatMap((message, at) =>
    days[at] === days[at - 1]
      ? [message]
      : [{ day: days[at], version: `${days[at]} ${message.id}` }, message],
  );
}
