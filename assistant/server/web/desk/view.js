// One conversation on the support desk, where an agent can read it, take it over, reply and hand it back.

import { Composer } from "../chat/composer.js";
import { Handoff } from "../chat/handoff.js";
import { Transcript } from "../chat/transcript.js";
import { confirmAction } from "../lib/dialogs.js";
import { button, fill, h } from "../lib/dom.js";
import { icon } from "../lib/icons.js";
import { isFromSlack } from "../lib/owners.js";
import { inBackground } from "../lib/schedule.js";
import { newId } from "../net/api.js";
import { SavedValue } from "../net/saved.js";
import { Gallery } from "../pictures/gallery.js";
import { SharedFiles } from "./files.js";
import { customerName } from "./waiting-list.js";

const SEND_MS = 20_000;

/** Returns what an agent has typed for a row of the waiting list, and not yet sent. */
export const savedReply = (agent, { user, conversation }) =>
  new SavedValue("reply", agent, user, conversation);

export class DeskView {
  #thread;
  #name;
  #customer;
  #handlers;
  #handoff;
  #transcript;
  #composer;
  #draft;
  #files;
  #revision;
  #attempt = null;
  #wasOwn = false;
  #readThrough = 0;
  /** Why the transcript has been taken off the screen, if it has. */
  #removal = null;
  #banner = h("div.banner", { role: "status", tabindex: -1 });

  /**
   * `row` is from the waiting list. `onChange` is called when that list may be out of date, `onEnded` when the
   * handoff is over, and `onClose` when the agent is done with this view.
   */
  constructor(thread, name, row, handlers) {
    this.#thread = thread;
    this.#name = name;
    this.#customer = customerName(row);
    this.#revision = row.revision;
    this.#handlers = handlers;
    this.#handoff = new Handoff(thread, () => {
      this.#show();
      handlers.onChange();
    });
    Object.assign(this.#handoff, { state: row.state, agent: row.agent });
    // Several people can write for one owner, so a message without a name does not borrow the row's.
    // In Slack it is from a direct chat, which has only one.
    const user = customerName(isFromSlack(row.user) ? row : { user: row.user });
    const options = { user, agent: name, gallery: new Gallery(thread) };
    this.#transcript = new Transcript(thread, options);
    this.#files = new SharedFiles(thread);
    this.#draft = savedReply(name, row);
    this.#composer = new Composer({ savedText: this.#draft, onSend: (text) => this.#write(text) });
    const dock = h("div.dock", this.#files.element, this.#banner, this.#composer.element);
    this.element = h("div.view", this.#transcript.element, dock);

    thread.on("change", () => this.#markRead());
    thread.on("deleted", handlers.onChange);
    thread.on("stored", (message) => (message?.role === "user" || message?.handoff) && handlers.onChange());
    thread.on("erased", () => this.#remove(`${this.#customer} has left, and the conversation was erased.`));
    thread.on("refused", () =>
      this.#remove(this.#removal ?? "This conversation is no longer with the desk."),
    );
    this.#show();
    this.update(row);
  }

  /** Catches up with the conversation's row in the waiting list. */
  update({ files, revision }) {
    if (this.#handoff.state === "bot") return;
    if (revision !== this.#revision) this.#refetch();
    this.#revision = revision;
    if (files) inBackground(() => this.#files.refresh());
    this.#markRead();
  }

  /** No frame tells of a message that was edited in Slack, or of the status of one that Slack refused. */
  #refetch() {
    if (isFromSlack(this.#thread.api.user)) inBackground(() => this.#thread.refetch());
  }

  get #isOwn() {
    return this.#handoff.agent === this.#name;
  }

  #show() {
    const { state } = this.#handoff;
    const isOwn = this.#isOwn;
    this.#wasOwn ||= isOwn;
    const hasDraft = Boolean(this.#draft.read()?.trim());
    const [notice, action] = this.#noticeAndAction();
    const isBoxHidden = !isOwn && !hasDraft;
    const leaving = [this.#banner, isBoxHidden && this.#composer.element];
    // Not to the banner's button, which the next key of someone who is typing would press.
    if (leaving.some((part) => part && part.contains(document.activeElement))) this.#banner.focus();
    this.#banner.dataset.state = isOwn ? state : "";
    fill(
      this.#banner,
      icon("person"),
      h("span.grow", notice, hasDraft && !isOwn && " Your draft is kept."),
      action,
    );
    this.#composer.element.hidden = isBoxHidden;
    this.#composer.update({ isSendBlocked: !isOwn, placeholder: `Reply to ${this.#customer}` });
    if (state !== "bot") return;
    this.#thread.isHandedBack = true;
    this.#files.clear();
    this.#handlers.onEnded();
  }

  #noticeAndAction() {
    const { state, agent, cause } = this.#handoff;
    if (state === "bot") {
      const ending =
        cause === "withdrawn"
          ? `${this.#customer} has left, and gone back to the assistant.`
          : "The assistant has this conversation again.";
      return [this.#removal ?? ending, button(null, "Close", this.#handlers.onClose)];
    }
    if (state === "waiting") {
      const notice = this.#wasOwn
        ? `${this.#customer} went unanswered, and is waiting again.`
        : "Waiting for a person. The assistant answers until you take over.";
      return [notice, h("button.primary", { onclick: () => this.#take() }, "Take over")];
    }
    if (this.#isOwn) {
      const notice = "You have taken over. The assistant is silent.";
      return [notice, button(null, "Hand back", () => this.#handBack())];
    }
    const notice = `${agent} has taken over${this.#wasOwn ? " from you" : ""}.`;
    return [notice, button(null, "Take over", () => this.#askToReplace(agent))];
  }

  /** Takes the transcript off the screen, since it was erased or an erasure would now go unnoticed. */
  #remove(why) {
    this.#removal = why;
    Object.assign(this.#handoff, { state: "bot", agent: null });
    this.#thread.close();
    this.element.firstChild.replaceWith(h("div.transcript"));
    this.#show();
    this.#handlers.onChange();
  }

  async #take(replacing) {
    await this.#handoff.take(replacing);
    // After any dialog has closed and given the focus back.
    setTimeout(() => this.#composer.focus());
  }

  #askToReplace(colleague) {
    confirmAction({
      title: `Take over from ${colleague}?`,
      text: `${colleague} and the customer will be told, and only you can then write here.`,
      action: "Take over",
      perform: () => this.#take(colleague),
    });
  }

  async #handBack() {
    await this.#handoff.handBack();
    this.#handlers.onClose();
  }

  #markRead() {
    const { api, route, messages } = this.#thread;
    const seq = Math.max(0, ...messages.filter(({ role }) => role !== "agent").map((each) => each.seq));
    if (!this.#isOwn || document.hidden || seq <= this.#readThrough) return;
    inBackground(async () => {
      await api.post(`${route}/handoff/read`, { seq });
      this.#readThrough = Math.max(this.#readThrough, seq);
    });
  }

  /** Sends the agent's message. A retry reuses the id, in case the first attempt was stored after all. */
  async #write(text) {
    if (this.#attempt?.text !== text) this.#attempt = { id: newId(), role: "agent", text };
    const request = { json: { messages: [this.#attempt] }, signal: AbortSignal.timeout(SEND_MS) };
    await this.#thread.api.request("POST", `${this.#thread.route}/messages`, request);
    this.#attempt = null;
    this.#transcript.follow();
    this.#handlers.onChange();
  }
}
