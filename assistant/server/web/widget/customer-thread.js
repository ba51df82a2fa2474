// A conversation as a shop's customer sees it: what was said, and nothing of how a reply was made.

import { Thread } from "../net/thread.js";

/** The errors whose words are meant for whoever wrote the message. Others may name a model or a setting. */
const PLAIN_ERRORS = ["visitor_limit", "too_large", "rate_limited", "queue_full"];
const AT_LIMIT = "You have reached the limit for today. Please try again tomorrow.";
const FAILED = "Sorry, that could not be answered.";

export function isShown({ role, superseded, handoff }) {
  return !superseded && role !== "tool" && (role !== "system" || Boolean(handoff));
}

export class CustomerThread extends Thread {
  receive(frame) {
    if (frame.type === "tool") return;
    if (frame.type !== "error" || PLAIN_ERRORS.includes(frame.code)) return super.receive(frame);
    super.receive({ ...frame, message: frame.code === "spend_limit" ? AT_LIMIT : FAILED });
  }
}
