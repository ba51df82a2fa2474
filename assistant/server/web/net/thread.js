// The page's copy of one conversation: the loaded messages, and the draft, which is the reply in progress.

import { inBackground } from "../lib/schedule.js";
import { newId, orIfNotFound, path } from "./api.js";

const PAGE = 40;
const RETRY_MS = 1000;
const END_OF_LOG = 2 ** 31 - 1;

/**
 * Emits `change` (the messages changed), `draft` (only the draft changed), `stored`, `deleted`, `subscribed`,
 * `handoff` and `problem` (an error that belongs to no message).
 */
export class Thread extends EventTarget {
  isLoaded = false;
  hasOlder = false;
  /** The reply in progress: `{ replyTo, text, activity }`. */
  draft = null;
  #connection;
  #byId = new Map();
  #oldest = END_OF_LOG;
  #receivedThrough = 0;
  #scheduledEvent = null;
  #closing = new AbortController();

  constructor(api, connection, id) {
    super();
    this.api = api;
    this.id = id;
    this.route = path`conversations/${id}`;
    this.#connection = connection;
    this.#showUnsent();
    connection.outbox.watch(id, () => this.#showUnsent(), this.#closing.signal);
  }

  /** The messages by turn, so that a reply follows its question even if others were sent in between. */
  get messages() {
    const order = (a, b) => (a ?? END_OF_LOG) - (b ?? END_OF_LOG);
    return [...this.#byId.values()].sort((a, b) => order(a.turn, b.turn) || order(a.seq, b.seq));
  }

  /** The question that is being answered, or is next to be. */
  get pendingQuestion() {
    return this.#notSuperseded.find(({ role, status }) => role === "user" && status === "pending");
  }

  get isEmpty() {
    return this.isLoaded && !this.#byId.size;
  }

  get isBusy() {
    return Boolean(this.draft ?? this.pendingQuestion);
  }

  /**
   * The `seq` after which the server should replay. The pending question is included, as it may have failed.
   */
  get resumeAfter() {
    return Math.min(this.#receivedThrough, (this.pendingQuestion?.seq ?? END_OF_LOG) - 1);
  }

  on(type, listener) {
    this.addEventListener(type, (event) => listener(event.detail));
  }

  async open({ isNew = false } = {}) {
    if (this.#isClosed) return;
    try {
      if (!isNew) await this.loadOlder();
    } catch (error) {
      if (!error.isTransient) throw error;
      setTimeout(() => this.open(), RETRY_MS);
      return;
    }
    if (this.#isClosed) return;
    this.isLoaded = true;
    this.#connection.follow(this);
    this.#redraw("change");
  }

  close() {
    this.#closing.abort();
    this.#connection.follow(null);
  }

  async loadOlder() {
    const messages = await this.#pageBefore(this.#oldest);
    for (const message of messages) this.#putStored(message);
    this.#oldest = messages[0]?.seq ?? this.#oldest;
    this.hasOlder = messages.length === PAGE && this.#oldest > 1;
    this.#redraw("change");
    // Superseded messages are collapsed, so a page with only those would show nothing new.
    if (this.hasOlder && messages.every(({ superseded }) => superseded)) await this.loadOlder();
  }

  /** Sends a message. Passing the id of a failed message retries it. */
  send({ text, pictures, id = newId() }) {
    this.#send({ type: "send", id, text, pictures }, this.#byId.get(id)?.seq ? null : {});
  }

  /** Agrees to the cost that a reply asks about. */
  confirm({ id: reply, confirmation }) {
    this.#send({ type: "confirm", id: newId(), reply }, { text: confirmation.label });
  }

  stop() {
    this.#connection.cancel(this.id);
  }

  async delete({ id, seq }) {
    if (seq) await this.api.delete(this.route + path`/messages/${id}`);
    this.#connection.outbox.remove(this.id, id);
    this.#remove([id]);
  }

  onSubscribed() {
    if (this.#stored.length) inBackground(() => this.#catchUpOnChanges());
    this.#emit("subscribed");
  }

  receive(frame) {
    switch (frame.type) {
      case "delta":
        if (frame.offset && frame.reply_to !== this.draft?.replyTo) return;
        return this.#updateDraft(frame, {
          text: (frame.offset ? this.draft.text : "") + frame.text,
          activity: null,
        });
      case "tool":
        return this.#updateDraft(frame, { activity: frame.status === "finished" ? null : frame });
      case "waiting":
        this.#amend(frame.reply_to, { status: "waiting" });
        this.#endDraft(frame.reply_to);
        return this.#redraw("change");
      case "handoff":
        return this.#emit("handoff", frame);
      case "deleted":
        return this.#remove(frame.messages ?? this.#stored.map(({ id }) => id));
      case "branch":
        for (const id of frame.superseded) this.#amend(id, { superseded: true });
        for (const id of frame.restored) this.#amend(id, { superseded: false });
        break;
      case "accepted":
        this.#accept(frame);
        break;
      case "message":
      case "done":
        this.#putStored(frame.message);
        break;
      case "error":
        if (frame.code === "deleted") return this.#remove([frame.reply_to]);
        if (!this.#byId.has(frame.reply_to)) return this.#emit("problem", frame);
        this.#amend(frame.reply_to, { status: "failed", error: frame.message });
        this.#endDraft(frame.reply_to);
        break;
      default:
        return;
    }
    this.#redraw("change");
    this.#emit("stored", frame.type === "error" ? null : frame.message);
  }

  #send(frame, shown) {
    this.#connection.send({ ...frame, conversation: this.id }, shown);
    this.#amend(frame.id, { status: "sending", error: null });
    this.#showUnsent();
  }

  /** Makes the messages that are not stored yet match the outbox. */
  #showUnsent() {
    // One that another tab has delivered stays until its stored copy arrives.
    for (const { id, seq, status } of this.#byId.values())
      if (!seq && status === "failed") this.#byId.delete(id);
    for (const entry of this.#connection.outbox.entries(this.id)) {
      if (entry.shown && !this.#byId.get(entry.frame.id)?.seq) this.#put(unsent(entry));
    }
    this.#redraw("change");
  }

  get #isClosed() {
    return this.#closing.signal.aborted;
  }

  get #notSuperseded() {
    return this.messages.filter(({ superseded }) => !superseded);
  }

  get #stored() {
    return this.messages.filter(({ seq }) => seq);
  }

  async #pageBefore(before) {
    const page = this.api.get(`${this.route}/messages`, { before, limit: PAGE });
    return (await orIfNotFound(page, { messages: [] })).messages;
  }

  /**
   * Applies the deletions and branch changes missed while unsubscribed. A replay brings only new messages.
   */
  async #catchUpOnChanges() {
    const known = this.#stored;
    const page = await this.#pageBefore(END_OF_LOG);
    const from = page.length < PAGE ? 0 : page[0].seq;
    const gone = known.filter(({ id, seq }) => seq >= from && !page.some((message) => message.id === id));
    const moved = page.filter(
      ({ id, superseded }) => superseded !== (this.#byId.get(id)?.superseded ?? false),
    );
    for (const { id, superseded } of moved) this.#amend(id, { superseded });
    if (moved.length) this.#redraw("change");
    if (gone.length) this.#remove(gone.map(({ id }) => id));
  }

  #remove(ids) {
    for (const id of ids) {
      this.#byId.delete(id);
      this.#endDraft(id);
    }
    // With nothing left the conversation may have been deleted, and then its `seq` starts over.
    if (!this.#stored.length) {
      this.#oldest = END_OF_LOG;
      this.#receivedThrough = 0;
      this.open();
    }
    this.#redraw("change");
    this.#emit("deleted");
  }

  /** Marks a message as stored. `#receivedThrough` stays, as earlier messages may still be being replayed. */
  #accept({ id, seq, reply }) {
    const isAnswered = this.#notSuperseded.some(
      (message) => message.role === "assistant" && message.reply_to === id,
    );
    this.#amend(id, { seq, turn: seq, status: reply && !isAnswered ? "pending" : "complete" });
  }

  #putStored(message) {
    if (this.#byId.has(message.id) && !this.#byId.get(message.id).seq) {
      this.#connection.outbox.remove(this.id, message.id);
    }
    this.#put(message);
    this.#receivedThrough = Math.max(this.#receivedThrough, message.seq);
    if (message.status === "failed") this.#endDraft(message.id);
    const isEarlierAnswer = message.superseded && !this.#byId.get(message.reply_to)?.superseded;
    if (message.role === "assistant" && message.reply_to && !isEarlierAnswer) {
      this.#amend(message.reply_to, { status: "complete" });
      this.#endDraft(message.reply_to);
    }
  }

  #put(message) {
    this.#byId.set(message.id, message);
  }

  #amend(id, changes) {
    if (this.#byId.has(id)) this.#put({ ...this.#byId.get(id), ...changes });
  }

  #updateDraft({ reply_to: replyTo }, changes) {
    const isNew = this.draft?.replyTo !== replyTo;
    this.draft = { ...(isNew ? { replyTo, text: "" } : this.draft), ...changes };
    if (isNew) this.#amend(replyTo, { status: "pending" });
    this.#redraw(isNew ? "change" : "draft");
  }

  #endDraft(questionId) {
    if (this.draft?.replyTo === questionId) this.draft = null;
  }

  /** Emits at most one event for each animation frame. A `change` takes the place of a `draft`. */
  #redraw(type) {
    if (!this.#scheduledEvent) {
      requestAnimationFrame(() => {
        const scheduled = this.#scheduledEvent;
        this.#scheduledEvent = null;
        this.#emit(scheduled);
      });
    }
    if (this.#scheduledEvent !== "change") this.#scheduledEvent = type;
  }

  #emit(type, detail) {
    if (!this.#isClosed) this.dispatchEvent(new CustomEvent(type, { detail }));
  }
}

function unsent({ frame: { id, text, pictures }, shown, at, refusal, isAtRisk }) {
  const state = { status: refusal ? "failed" : "sending", error: refusal, isAtRisk };
  return { id, text, pictures, role: "user", created_at: new Date(at).toISOString(), ...state, ...shown };
}
