// The websocket, kept open: it reconnects, resubscribes, and resends whatever was not acknowledged.

import { utcOffset } from "../lib/format.js";
import { ApiError } from "./api.js";
import { Outbox } from "./outbox.js";

const MAX_FRAME_BYTES = 8 * 2 ** 20;
const CLOSE_CODE_REFUSED = 1008;
const FIRST_RETRY_MS = 250;
const MAX_RETRY_MS = 8000;
const SILENCE_MS = 20_000;

export class Connection {
  #onStatus;
  #api;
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
    // An agent's socket must not deliver what the customer has left in the same browser.
    this.outbox = new Outbox(api.user ? "agent-outbox" : "outbox", owner);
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

  /** Sends a frame that carries a message, now or once the connection is back. See `Outbox` for `shown`. */
  send(fields, shown) {
    const frame = { ...fields, time_zone: utcOffset() };
    if (new Blob([JSON.stringify(frame)]).size > MAX_FRAME_BYTES) {
      throw new ApiError({ code: "too_large", message: "A message may hold 8 MB. Attach it as a file." });
    }
    this.outbox.add(frame, shown);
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
    const { token, user } = this.#api;
    let last;
    socket.onopen = () => socket.send(JSON.stringify({ type: "auth", token, user }));
    socket.onmessage = ({ data }) => this.#receive((last = JSON.parse(data)));
    socket.onclose = async ({ code }) => {
      this.#disconnect();
      if (code === CLOSE_CODE_REFUSED && last?.type === "error") {
        const refusal = new ApiError(last);
        if (!(refusal.isSignedOut && (await this.#api.renew(token)))) throw refusal;
        if (this.#socket !== socket || this.#closing.signal.aborted) return;
      }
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
      const isWaiting = !this.#isReady || this.#unsent.length || this.#thread?.isBusy;
      if (isWaiting && !this.#socket.bufferedAmount) this.#connect();
      else this.#restartSilenceTimer();
    }, SILENCE_MS);
  }

  #receive(frame) {
    this.#restartSilenceTimer();
    if (frame.type === "ready") return this.#resume();
    if (frame.type === "accepted") this.outbox.remove(frame.conversation, frame.id);
    if (frame.type === "error" && frame.reply_to) {
      if (frame.code === "deleted") this.outbox.remove(frame.conversation, frame.reply_to);
      else this.outbox.refuse(frame.conversation, frame.reply_to, frame.message);
    }
    if (this.#thread && frame.conversation === this.#thread.id) this.#thread.receive(frame);
  }

  get #unsent() {
    return this.outbox.entries().flatMap(({ frame, refusal }) => (refusal ? [] : [frame]));
  }

  #resume() {
    this.#isReady = true;
    this.#failures = 0;
    this.#subscribe();
    for (const frame of this.#unsent) this.#write(frame);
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
    this.#socket.send(JSON.stringify(frame));
    this.#restartSilenceTimer();
    return true;
  }
}
