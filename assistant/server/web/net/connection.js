// The websocket, kept open: it reconnects, resubscribes, and resends whatever was not acknowledged.

import { ApiError, uploadProgress } from "./api.js";
import { Heartbeat } from "./heartbeat.js";
import { Outbox } from "./outbox.js";

const MAX_FRAME_BYTES = 8 * 2 ** 20;
const CLOSE_CODE_REFUSED = 1008;
const FIRST_RETRY_MS = 250;
const MAX_RETRY_MS = 8000;

export class Connection {
  /** False once the connection has gone silent or failed to come back. */
  isUp = true;
  #onStatus;
  #api;
  #thread = null;
  /** The cancels that the server may not have got. */
  #cancels = [];
  #unansweredPings = 0;
  #socket;
  #isReady = false;
  #failures = 0;
  #retryTimer;
  #closing = new AbortController();
  #heartbeat = new Heartbeat({
    ping: () => this.#ping(),
    onSilent: () => this.#setStatus(false),
    onLost: () => this.#connect(),
  });

  /** `onStatus` gets each new value of `isUp`. */
  constructor(api, owner, onStatus) {
    this.#onStatus = onStatus;
    this.#api = api;
    // An agent's socket must not deliver what the customer has left in the same browser.
    this.outbox = new Outbox(api.user ? "agent-outbox" : "outbox", owner);
    const { signal } = this.#closing;
    addEventListener("online", () => this.#connect(), { signal });
    addEventListener("offline", () => this.#onOffline(), { signal });
    document.addEventListener("visibilitychange", () => this.#failures && this.#connect(), { signal });
    // An upload can fill a slow line, so that a ping waits behind it.
    uploadProgress.addEventListener("progress", () => this.#heartbeat.heard(), { signal });
    this.#connect();
  }

  /** Subscribes to a thread, and unsubscribes from the previous one. `null` only unsubscribes. */
  follow(thread) {
    if (this.#thread) this.#write({ type: "unsubscribe", conversation: this.#thread.id });
    this.#thread = thread;
    this.#subscribe();
  }

  /** Sends a frame that asks for a reply, now or once the connection is back. See `Outbox` for `shown`. */
  send(frame, shown) {
    if (new Blob([JSON.stringify(frame)]).size > MAX_FRAME_BYTES) {
      throw new ApiError({ code: "too_large", message: "A message may hold 8 MB. Attach it as a file." });
    }
    this.#cancels = this.#cancels.filter(({ reply_to }) => reply_to !== (frame.reply_to ?? frame.id));
    this.outbox.add(frame, shown);
    this.#write(frame);
  }

  /** Stops the reply to one question, now or once the connection is back. */
  cancel(conversation, question) {
    const frame = { type: "cancel", conversation, reply_to: question };
    this.#cancels.push(frame);
    this.#write(frame);
    this.#ping();
  }

  close() {
    this.#closing.abort();
    this.#disconnect();
  }

  #connect() {
    this.#disconnect();
    if (this.#closing.signal.aborted) return;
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
        if (socket !== this.#socket) return;
      }
      if (this.#failures > 1) this.#setStatus(false);
      const pause = Math.min(FIRST_RETRY_MS * 2 ** this.#failures++, MAX_RETRY_MS);
      this.#retryTimer = setTimeout(() => this.#connect(), pause * (0.5 + Math.random() / 2));
    };
    this.#heartbeat.start();
  }

  #disconnect() {
    clearTimeout(this.#retryTimer);
    this.#heartbeat.stop();
    this.#isReady = false;
    this.#unansweredPings = 0;
    if (!this.#socket) return;
    this.#socket.onopen = this.#socket.onmessage = this.#socket.onclose = null;
    this.#socket.close();
  }

  /** A server on the same machine still answers without a network, so the socket is asked and not closed. */
  #onOffline() {
    this.#setStatus(false);
    this.#ping();
  }

  #setStatus(isUp) {
    if (isUp === this.isUp) return;
    this.isUp = isUp;
    this.#onStatus(isUp);
    this.#thread?.onStatus();
  }

  #receive(frame) {
    this.#heartbeat.heard();
    if (frame.type === "ready") this.#resume();
    if (this.#isReady) this.#setStatus(true);
    // Frames are read in order, so the last pong shows that all before its ping has arrived.
    if (frame.type === "pong" && !--this.#unansweredPings) {
      this.#heartbeat.delivered();
      this.#cancels = [];
    }
    if (frame.type === "accepted") this.outbox.remove(frame.conversation, frame.id);
    if (frame.type === "error" && frame.reply_to) {
      if (frame.code === "deleted") this.outbox.remove(frame.conversation, frame.reply_to);
      else this.outbox.refuse(frame.conversation, frame.reply_to, frame.message);
    }
    if (this.#thread && frame.conversation === this.#thread.id) this.#thread.receive(frame);
  }

  #resume() {
    this.#isReady = true;
    this.#failures = 0;
    this.#subscribe();
    for (const { frame, refusal } of this.outbox.entries()) if (!refusal) this.#write(frame);
    for (const { conversation, reply_to } of this.#cancels.splice(0)) this.cancel(conversation, reply_to);
  }

  #subscribe() {
    const thread = this.#thread;
    if (thread && this.#write({ type: "subscribe", conversation: thread.id, after: thread.resumeAfter })) {
      thread.onSubscribed();
    }
  }

  #ping() {
    if (this.#write({ type: "ping" })) this.#unansweredPings++;
  }

  #write(frame) {
    if (!this.#isReady) return false;
    const json = JSON.stringify(frame);
    this.#socket.send(json);
    if (this.#heartbeat.sending(new Blob([json]).size)) this.#ping();
    return true;
  }
}
