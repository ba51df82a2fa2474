// The frames that the server has not accepted yet. All of a user's tabs share them, and any may deliver one:
// the server stores and answers an id only once.

import { onSavedChange, savedUnder, SavedValue } from "./saved.js";

/**
 * An entry is `{ frame, shown, at, refusal }`. `shown` is what the page needs to show the message and the
 * frame does not say. An entry with a `refusal` is kept for its text, and is sent again only on request.
 */
export class Outbox {
  #key;

  constructor(kind, owner) {
    this.#key = [kind, owner];
  }

  /** Returns the entries of all conversations, of one, or of one id in it, oldest first. */
  entries(...place) {
    return savedUnder(...this.#key, ...place)
      .map((saved) => ({ ...saved.read(), isAtRisk: saved.isAtRisk }))
      .filter(({ frame }) => frame)
      .sort((a, b) => a.at - b.at);
  }

  add(frame, shown) {
    // Later than all the others, even if the clock has been set back.
    const at = Math.max(Date.now(), ...this.entries().map((entry) => entry.at + 1));
    this.#saved(frame.conversation, frame.id).write({ frame, shown, at });
  }

  refuse(conversation, id, refusal) {
    const saved = this.#saved(conversation, id);
    const entry = saved.read();
    // With no text of its own, as when a stored message is tried again, there is nothing to keep.
    if (entry) saved.write(entry.shown ? { ...entry, refusal } : null);
  }

  remove(conversation, id) {
    const saved = this.#saved(conversation, id);
    if (saved.read()) saved.write(null);
  }

  /** Calls `listener` when another tab changes a conversation's entries. */
  watch(conversation, listener, signal) {
    const start = [...this.#key, conversation];
    const isHere = (key) => start.every((part, at) => part === key[at]);
    onSavedChange((key, isFromOtherTab) => isFromOtherTab && isHere(key) && listener(), signal);
  }

  #saved(conversation, id) {
    return new SavedValue(...this.#key, conversation, id);
  }
}
