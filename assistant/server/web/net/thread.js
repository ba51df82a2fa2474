// The page's copy of one conversation: the loaded messages, and the draft, which is the reply in progress.

import { utcOffset } from "../lib/format.js";
import { inBackground } from "../lib/schedule.js";
import { newId, path } from "./api.js";
import { END_OF_LOG, Pages } from "./pages.js";

const RETRY_MS = 1000;

/**
 * Emits `change` (the messages changed), `draft` (only the draft changed), `stored`, `deleted`, `subscribed`,
 * `handoff` and `problem` (an error that belongs to no message).
 */
export class Thread extends EventTarget {
  isLoaded = false;
  /** The `seq` of the message at which it was opened, if any. */
  openedAt = null;
  /** The reply in progress: `{ replyTo, text, activity }`. */
  draft = null;
  #connection;
  #pages;
  #byId = new Map();
  /** The ids of the questions for which a request for another answer is on its way. */
  #askedAgain = [];
  #receivedThrough = 0;
  #branchChanges = 0;
  #scheduledEvent = null;
  #closing = new AbortController();

  constructor(api, connection, id) {
    super();
    this.api = api;
    this.id = id;
    this.route = path`conversations/${id}`;
    this.#connection = connection;
    this.#pages = new Pages(api, this.route, (message) => this.#putStored(message));
    this.#showUnsent();
    connection.outbox.watch(id, () => this.#showUnsent(), this.#closing.signal);
  }

  /** The messages to show. While it `hasNewer`, they end before the newest. */
  get messages() {
    return this.#inOrder.filter((message) => this.#pages.shows(message));
  }

  get hasOlder() {
    return this.#pages.hasOlder;
  }

  get hasNewer() {
    return this.#pages.hasNewer;
  }

  get isOffline() {
    return !this.#connection.isUp;
  }

  /** The question that is being answered, or is next to be. */
  get pendingQuestion() {
    return this.#notSuperseded.find(
      ({ id, role, status }) => role === "user" && (status === "pending" || this.#askedAgain.includes(id)),
    );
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

  /** Returns whether the conversation is known to have no such message. */
  lacks(id) {
    return this.isLoaded && !this.hasOlder && !this.hasNewer && !this.#byId.has(id);
  }

  /** Loads the newest messages or, given a `seq` in `at`, those around it, and follows the conversation. */
  async open({ isNew = false, at } = {}) {
    if (this.#isClosed) return;
    this.openedAt = Number.isInteger(Number(at)) && at > 0 ? Number(at) : null;
    try {
      if (!isNew) await this.#pages.open(this.openedAt ?? END_OF_LOG);
    } catch (error) {
      if (!error.isTransient) throw error;
      setTimeout(() => this.open({ at }), RETRY_MS);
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
    await this.#pages.loadOlder();
    this.#redraw("change");
  }

  async loadNewer() {
    await this.#pages.loadNewer();
    this.#redraw("change");
  }

  /** Leaves the old stretch at which the conversation was opened. */
  showNewest() {
    if (!this.hasNewer || !this.isLoaded) return;
    const first = this.#pages.skipToNewest();
    for (const { id, seq } of this.#stored) if (seq < first) this.#byId.delete(id);
    this.#emit("change");
  }

  send({ text, pictures, replaces }) {
    this.#send({ type: "send", id: newId(), text, pictures, time_zone: utcOffset(), replaces }, {});
  }

  /** Sends a message again that was refused or got no reply. */
  retry({ id, text, pictures }) {
    const { frame = { type: "send", id, text, pictures }, shown } = this.#unsentEntry(id) ?? {};
    this.#amend(id, { status: "sending", error: null });
    this.#send(frame, shown);
  }

  /** Sends `text` in place of a message, with that message's pictures. */
  edit({ id, seq, pictures }, text) {
    const { pictures: named, replaces } = seq ? { replaces: id } : (this.#unsentEntry(id)?.frame ?? {});
    this.#send(
      { type: "send", id: newId(), text, pictures: named, time_zone: utcOffset(), replaces },
      { pictures },
    );
    if (!seq) this.#discard(id);
  }

  async answerAgain(reply) {
    const reply_to = reply.reply_to ?? (await this.#questionBefore(reply))?.id;
    if (!reply_to) return this.#emit("problem", { message: "No message of yours comes before this one." });
    if (!this.#askedAgain.includes(reply_to)) this.#send({ type: "regenerate", id: newId(), reply_to });
  }

  /** Returns to the branch of a superseded message. */
  async restore({ id }) {
    this.receive({ type: "branch", ...(await this.api.post(this.route + path`/messages/${id}/restore`)) });
  }

  /** Agrees to the cost that a reply asks about. */
  confirm({ id: reply, confirmation }) {
    this.#send({ type: "confirm", id: newId(), reply, time_zone: utcOffset() }, { text: confirmation.label });
  }

  /** Stops the reply that is in progress now, and never a later one. */
  stop() {
    const answered = this.draft?.replyTo;
    const question = answered && !this.#byId.get(answered)?.superseded ? answered : this.pendingQuestion?.id;
    if (question) this.#connection.cancel(this.id, question);
  }

  async delete({ id, seq }) {
    if (seq) await this.api.delete(this.route + path`/messages/${id}`);
    this.#discard(id);
  }

  onStatus() {
    this.#redraw("change");
  }

  /** Reads the loaded messages again, since an erasure takes quotes and tools' results out of those that stay. */
  async refetch() {
    const known = this.#stored;
    const fresh = new Map();
    for (let unread = known.map(({ seq }) => seq); unread.length;) {
      const { messages, isLast } = await this.#pages.read({ before: Math.max(...unread) + 1 });
      for (const message of messages) fresh.set(message.id, message);
      unread = isLast ? [] : unread.filter((seq) => seq < messages[0].seq);
    }
    const erasable = ({ text, sources, unsupported }) => ({ text, sources, unsupported });
    for (const message of known.filter(({ id, status }) => fresh.has(id) && status !== "pending")) {
      const now = erasable(fresh.get(message.id));
      if (JSON.stringify(now) !== JSON.stringify(erasable(message))) this.#amend(message.id, now);
      // An agent's message fails after it was stored, if Slack refuses it.
      const { role, status } = fresh.get(message.id);
      if (role === "agent" && status === "failed") this.#amend(message.id, { status });
    }
    const gone = known.filter(({ id }) => !fresh.has(id) && this.#byId.has(id));
    if (gone.length) this.#remove(gone.map(({ id }) => id));
    else this.#redraw("change");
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
        this.#branchChanges++;
        for (const id of frame.superseded) this.#amend(id, { superseded: true });
        for (const id of frame.restored) this.#amend(id, { superseded: false });
        break;
      case "accepted":
        this.#accept(frame);
        this.#showUnsent();
        break;
      case "message":
      case "done":
        this.#putStored(frame.message);
        break;
      case "error":
        this.#showUnsent();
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
    this.#showUnsent();
  }

  /** Returns the user's last message before an imported reply, which names no question. */
  async #questionBefore(reply) {
    const question = this.#notSuperseded.findLast(({ role, seq }) => role === "user" && seq < reply.seq);
    if (question || !this.hasOlder) return question;
    await this.loadOlder();
    return this.#questionBefore(reply);
  }

  #unsentEntry(id) {
    return this.#connection.outbox.entries(this.id, id)[0];
  }

  #discard(id) {
    this.#connection.outbox.remove(this.id, id);
    this.#remove([id]);
  }

  /** Makes what is not stored yet match the outbox. */
  #showUnsent() {
    // One that another tab has delivered stays until its stored copy arrives.
    for (const { id, seq, status } of this.#byId.values()) {
      if (!seq && status === "failed") this.#byId.delete(id);
    }
    const entries = this.#connection.outbox.entries(this.id);
    for (const entry of entries) {
      if (entry.shown && !this.#byId.get(entry.frame.id)?.seq) this.#put(unsent(entry));
    }
    this.#askedAgain = entries.flatMap(({ frame }) => frame.reply_to ?? []);
    this.#redraw("change");
  }

  get #isClosed() {
    return this.#closing.signal.aborted;
  }

  /** The messages by turn, so that a reply follows its question even if others were sent in between. */
  get #inOrder() {
    const order = (a, b) => (a ?? END_OF_LOG) - (b ?? END_OF_LOG);
    return [...this.#byId.values()].sort((a, b) => order(a.turn, b.turn) || order(a.seq, b.seq));
  }

  get #notSuperseded() {
    return this.#inOrder.filter(({ superseded }) => !superseded);
  }

  get #stored() {
    return this.#inOrder.filter(({ seq }) => seq);
  }

  /**
   * Applies the deletions and branch changes missed while unsubscribed. A replay brings only new messages.
   * It goes back a page at a time, for as long as it finds any.
   */
  async #catchUpOnChanges(before = Math.max(...this.#stored.map(({ seq }) => seq)) + 1) {
    const [known, branchChanges] = [this.#stored.filter(({ seq }) => seq < before), this.#branchChanges];
    if (!known.length) return;
    const { messages: page, isLast } = await this.#pages.read({ before });
    // A change that came meanwhile may be newer than the page.
    if (branchChanges !== this.#branchChanges) return this.#catchUpOnChanges(before);
    const from = isLast ? 0 : page[0].seq;
    const gone = known.filter(({ id, seq }) => seq >= from && !page.some((message) => message.id === id));
    const moved = page.filter(
      ({ id, superseded }) => superseded !== (this.#byId.get(id)?.superseded ?? false),
    );
    for (const { id, superseded } of moved) this.#amend(id, { superseded });
    if (moved.length) this.#redraw("change");
    if (gone.length) this.#remove(gone.map(({ id }) => id));
    if (moved.length || gone.length) await this.#catchUpOnChanges(from);
  }

  #remove(ids) {
    for (const id of ids) {
      this.#byId.delete(id);
      this.#endDraft(id);
    }
    // With nothing left the conversation may have been deleted, and then its `seq` starts over.
    if (!this.#stored.length) {
      this.#pages.reset();
      this.#receivedThrough = 0;
      this.open();
    }
    this.#redraw("change");
    this.#emit("deleted", ids);
  }

  /** Marks a message as stored. `#receivedThrough` stays, as earlier messages may still be being replayed. */
  #accept({ id: request, seq, reply }) {
    // A request for another answer has an id of its own, and the `seq` of its question.
    const id = this.#byId.has(request) ? request : this.#stored.find((message) => message.seq === seq)?.id;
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
