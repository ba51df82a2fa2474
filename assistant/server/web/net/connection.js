// The websocket, kept open: it reconnects, resubscribes, and resends whatever was not acknowledged.

import { utcOffset } from "../lib/format.js";
import { ApiError } from "./api.js";
import { TabValue } from "./session.js";

const MAX_FRAME_BYTES = 8 * 2 ** 20;
const CLOSE_CODE_REFUSED = 1008;
const FIRST_RETRY_MS = 250;
const MAX_RETRY_MS = 8000;
const SILENCE_MS = 20_000;

export class Connection {
  #onStatus;
  #api;
  #savedOutbox;
  #outbox;
  #thread = null;
  #unsentCancels = new Set();
  #socket;
  #isReady = false;
  #failures = 0;
  #timer;
  #closing = new AbortController();

  /** `onStatus` gets false when the connection has failed to come back, and true when it is up. */
  constructor(api, owner, onStatus) {
    this.#onStatus = onStatus;
    this.#api = api;
    this.#savedOutbox = new TabValue("outbox", api.user ? "agent" : "user", owner);
    this.#outbox = this.#savedOutbox.read() ?? [];
    const { signal } = this.#closing;
    addEventListener("online", () => this.#connect(), { signal });
    document.addEventListener("visibilitychange", () => this.#failures && this.#connect(), { signal });
    this.#connect();
  }

  /** Subscribes to a thread, and unsubscribes from the previous one. `null` only unsubscribes. */
  follow(thread) {
    if (this.#thread) this.#write({ type: "unsubscribe", conversation: this.#thread.id });
    this.#thread = thread;
    this.#subscribe();
  }

  unsent(conversation) {
    return this.#outbox.filter((frame) => frame.conversation === conversation);
  }

  /** Sends a frame that carries a message, now or once the connection is back. */
  send(fields) {
    const frame = { ...fields, time_zone: utcOffset() };
    if (new Blob([JSON.stringify(frame)]).size > MAX_FRAME_BYTES) {
      throw new ApiError({ code: "too_large", message: "A message may hold 8 MB. Attach it as a file." });
    }
    this.#savedOutbox.write((this.#outbox = [...this.#outbox, frame]));
    this.#write(frame);
  }

  cancel(conversation) {
    if (!this.#write({ type: "cancel", conversation })) this.#unsentCancels.add(conversation);
  }

  close() {
    this.#closing.abort();
    this.#disconnect();
  }

  #connect() {
    this.#disconnect();
    const socket = (this.#socket = new WebSocket(new URL("v1/ws", location).href.replace(/^http/, "ws")));
    let last;
    socket.onopen = () =>
      socket.send(JSON.stringify({ type: "auth", token: this.#api.token, user: this.#api.user }));
    socket.onmessage = ({ data }) => this.#receive((last = JSON.parse(data)));
    socket.onclose = async ({ code }) => {
      this.#disconnect();
      if (code === CLOSE_CODE_REFUSED && last?.type === "error") throw new ApiError(last);
      if (this.#failures > 1) this.#onStatus(false);
      const pause = Math.min(FIRST_RETRY_MS * 2 ** this.#failures++, MAX_RETRY_MS);
      this.#timer = setTimeout(() => this.#connect(), pause * (0.5 + Math.random() / 2));
    };
    this.#restartSilenceTimer();
  }

  #disconnect() {
    clearTimeout(this.#timer);
    this.#isReady = false;
    if (!this.#socket) return;
    this.#socket.onmessage = this.#socket.onclose = null;
    this.#socket.close();
  }

  /**
   * Reconnects if the server stays silent while an answer is expected. A dead connection can look open for
   * minutes, and reconnecting is harmless.
   */
  #restartSilenceTimer() {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => {
      const isWaiting = !this.#isReady || this.#outbox.length || this.#thread?.isBusy;
      if (isWaiting && !this.#socket.bufferedAmount) this.#connect();
      else this.#restartSilenceTimer();
    }, SILENCE_MS);
  }

  #receive(frame) {
    this.#restartSilenceTimer();
    if (frame.type === "ready") return this.#resume();
    const ackedId = { accepted: frame.id, message: frame.message?.id, error: frame.reply_to }[frame.type];
    if (ackedId && this.#outbox.length) {
      const isAcked = (sent) => sent.id === ackedId && sent.conversation === frame.conversation;
      this.#savedOutbox.write((this.#outbox = this.#outbox.filter((sent) => !isAcked(sent))));
    }
    if (this.#thread && frame.conversation === this.#thread.id) this.#thread.receive(frame);
  }

  #resume() {
    this.#isReady = true;
    this.#failures = 0;
    this.#subscribe();
    for (const frame of this.#outbox) this.#write(frame);
    for (const conversation of this.#unsentCancels) this.cancel(conversation);
    this.#unsentCancels.clear();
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
    // A confirmation's text is kept only to be shown. The server has it, and refuses unknown fields.
    this.#socket.send(JSON.stringify(frame.type === "confirm" ? { ...frame, text: undefined } : frame));
    this.#restartSilenceTimer();
    return true;
  }
}
