// The list of messages. It loads more of them as the reader nears either end.

import { button, cachedRenderer, h, syncChildren } from "../lib/dom.js";
import { day } from "../lib/format.js";
import { DraftView } from "./draft.js";
import { noteText } from "./handoff-note.js";
import { renderMessage, renderSuperseded, speaker } from "./message.js";
import { Scroller } from "./scroller.js";

const ANNOUNCED_CHARS = 1000;

export class Transcript {
  #thread;
  #empty;
  #editors;
  #isShown;
  #nodesFor;
  #scroller;
  #draft = new DraftView();
  #older = button("history", "Earlier messages", () => this.#load("start"));
  #newer = button("down", "Later messages", () => this.#load("end"));
  #announcer = h("div.visually-hidden", { "aria-live": "polite" });
  #loading = new Set();
  #hasRevealed = false;

  /** `options` go to `renderMessage`. `empty` is shown while there are no messages. */
  constructor(thread, { empty, editors, isShown = () => true, ...options }) {
    this.#thread = thread;
    this.#empty = empty;
    this.#editors = editors;
    this.#isShown = isShown;
    const render = (item) => {
      if (item.day) return h("h2.day", item.day);
      return item.run ? renderSuperseded(item.run, options) : renderMessage(item, options);
    };
    this.#nodesFor = cachedRenderer(render, (item) => item.version ?? item);
    const { element, jump } = (this.#scroller = new Scroller(thread, (edge) => this.#load(edge)));
    const skip = h("button.primary.skip", { onclick: () => element.focus() }, "Skip back over the messages");
    this.element = h("div.transcript", element, skip, jump, this.#announcer);
    thread.on("change", () => this.render());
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

  /** Goes to the newest message, and stays there. */
  follow() {
    this.#scroller.follow();
  }

  /** Keeps what is in view there, even as a reply grows. */
  hold() {
    this.#scroller.hold();
  }

  render() {
    const { messages, draft, hasOlder, hasNewer, isLoaded, isOffline } = this.#thread;
    const items = withDays(groupSuperseded(messages.filter(this.#isShown), this.#editors));
    const nodes = this.#nodesFor(items).map(
      (node, at) => (items[at].role && this.#editors?.elementFor(items[at])) || node,
    );
    const found = this.#markFound(items, nodes);
    if (hasNewer) nodes.push(this.#newer);
    else this.#insertDraft(messages, items, nodes);
    if (hasOlder) nodes.unshift(this.#older);
    if (!nodes.length && isLoaded && this.#empty) nodes.push(this.#empty);
    this.element.classList.toggle("offline", isOffline);
    this.#scroller.change(() => {
      this.#draft.show(draft);
      syncChildren(this.#scroller.list, nodes);
    });
    if (isLoaded && !this.#hasRevealed) {
      this.#hasRevealed = true;
      if (found) this.#scroller.reveal(found);
    }
  }

  /** Marks the message at which the thread was opened. Returns its node or, if it is gone, the nearest. */
  #markFound(items, nodes) {
    const { openedAt } = this.#thread;
    if (!openedAt) return null;
    const found = nodes[items.findIndex((item) => (item.run ?? [item]).some(({ seq }) => seq === openedAt))];
    found?.classList.add("found");
    return found ?? nodes[items.findIndex(({ seq }) => seq > openedAt)] ?? nodes.at(-1);
  }

  #insertDraft(messages, items, nodes) {
    const { draft, pendingQuestion } = this.#thread;
    const question = messages.find(({ id }) => id === draft?.replyTo) ?? pendingQuestion;
    if (!(question || draft) || question?.superseded) return;
    const last = items.findLastIndex((item) => !question || isOfTurn(item.run?.[0] ?? item, question));
    nodes.splice(last + 1, 0, this.#draft.element);
  }

  async #load(edge) {
    const thread = this.#thread;
    if (this.#loading.has(edge) || !(edge === "start" ? thread.hasOlder : thread.hasNewer)) return;
    this.#loading.add(edge);
    await (edge === "start" ? thread.loadOlder() : thread.loadNewer()).finally(() =>
      this.#loading.delete(edge),
    );
  }
}

/** Returns whether a message is the question, belongs to its reply, or is a handoff's note between the two. */
function isOfTurn(message, question) {
  const isNote = message.handoff && message.turn === question.turn;
  return message === question || message.reply_to === question.id || isNote;
}

/** Returns the messages, with consecutive superseded ones grouped into one `{ run }`. */
function groupSuperseded(messages, editors) {
  const items = [];
  for (const message of messages) {
    const { id, created_at, superseded } = message;
    // An edit stays in view, even if another tab has replaced its message meanwhile.
    // So does an agent's message, which is superseded only if it was not delivered.
    if (!superseded || editors?.has(message) || message.role === "agent") items.push(message);
    else if (items.at(-1)?.run) items.at(-1).run.push(message);
    else items.push({ id, created_at, run: [message] });
  }
  const version = ({ run }) => JSON.stringify(run.map(({ id, text, sources }) => [id, text.length, sources]));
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
