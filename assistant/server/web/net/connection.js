// The websocket, kept open: it reconnects, resubscribes, and resends whatever was not acknowledged.

import { ApiError } from "./api.js";
import { Kept } from "./session.js";

const FRAME_BYTES = 8 * 2 ** 20;
const REFUSED = 1008;
const FIRST_RETRY_MS = 250;
const LAST_RETRY_MS = 8000;
const SILENCE_MS = 20_000;

export class Connection {
  #onStatus;
  #api;
  #kept;
  #outbox;
  #thread = null;
  #stops = new Set();
  #socket;
  #isReady = false;
  #failures = 0;
  #timer;
  #closing = new AbortController();

  /** `onStatus` gets false when the connection has failed to come back, and true when it is up. */
  constructor(api, owner, onStatus) {
    this.#onStatus = onStatus;
    this.#api = api;
    this.#kept = new Kept("outbox", api.user ? "agent" : "user", owner);
    this.#outbox = this.#kept.read() ?? [];
    const { signal } = this.#closing;
    addEventListener("online", () => this.#connect(), { signal });
    document.addEventListener("visibilitychange", () => this.#failures && this.#connect(), { signal });
    this.#connect();
  }

  /** Hands one thread its frames, in place of the thread before it. */
  follow(thread) {
    if (this.#thread) this.#write({ type: "unsubscribe", conversation: this.#thread.id });
    this.#thread = thread;
    this.#subscribe();
  }

  unsent(conversation) {
    return this.#outbox.filter((frame) => frame.conversation === conversation);
  }

  send(conversation, id, text) {
    const frame = { type: "send", conversation, id, text };
    if (new Blob([JSON.stringify(frame)]).size > FRAME_BYTES) {
      throw new ApiError({ code: "too_large", message: "A message may hold 8 MB. Attach it as a file." });
    }
    this.#kept.write((this.#outbox = [...this.#outbox, frame]));
    this.#write(frame);
  }

  cancel(conversation) {
    if (!this.#write({ type: "cancel", conversation })) this.#stops.add(conversation);
  }

  close() {
    this.#closing.abort();
    this.#hangUp();
  }

  #connect() {
    this.#hangUp();
    const socket = (this.#socket = new WebSocket(new URL("v1/ws", location).href.replace(/^http/, "ws")));
    let last;
    socket.onopen = () =>
      socket.send(JSON.stringify({ type: "auth", token: this.#api.token, user: this.#api.user }));
    socket.onmessage = ({ data }) => this.#receive((last = JSON.parse(data)));
    socket.onclose = async ({ code }) => {
      this.#hangUp();
      if (code === REFUSED && last?.type === "error") throw new ApiError(last);
      if (this.#failures > 1) this.#onStatus(false);
      const pause = Math.min(FIRST_RETRY_MS * 2 ** this.#failures++, LAST_RETRY_MS);
      this.#timer = setTimeout(() => this.#connect(), pause * (0.5 + Math.random() / 2));
    };
    this.#watch();
  }

  #hangUp() {
    clearTimeout(this.#timer);
    this.#isReady = false;
    if (!this.#socket) return;
    this.#socket.onmessage = this.#socket.onclose = null;
    this.#socket.close();
  }

  /** A dead connection can look open for minutes. Resuming is harmless, so a long silence is enough. */
  #watch() {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => {
      const isWaiting = !this.#isReady || this.#outbox.length || this.#thread?.isBusy;
      if (isWaiting && !this.#socket.bufferedAmount) this.#connect();
      else this.#watch();
    }, SILENCE_MS);
  }

  #receive(frame) {
    this.#watch();
    if (frame.type === "ready") return this.#resume();
    const settled = { accepted: frame.id, message: frame.message?.id, error: frame.reply_to }[frame.type];
    if (settled && this.#outbox.length) {
      const isSettled = (sent) => sent.id === settled && sent.conversation === frame.conversation;
      this.#kept.write((this.#outbox = this.#outbox.filter((sent) => !isSettled(sent))));
    }
    if (this.#thread && frame.conversation === this.#thread.id) this.#thread.receive(frame);
  }

  #resume() {
    this.#isReady = true;
    this.#failures = 0;
    this.#subscribe();
    for (const frame of this.#outbox) this.#write(frame);
    for (const conversation of this.#stops) this.cancel(conversation);
    this.#stops.clear();
    this.#onStatus(true);
  }

  #subscribe() {
    const thread = this.#thread;
    if (thread && this.#write({ type: "subscribe", conversation: thread.id, after: thread.resumeAfter })) {
      thread.onSubscribed();
    }
  }

  #write(frame) {
    if (!this.#isReady) return false;
    this.#socket.send(JSON.stringify(frame));
    this.#watch();
    return true;
  }
}
