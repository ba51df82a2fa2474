// A conversation as an agent follows it, whose access can end at any moment.

import { Thread } from "../net/thread.js";

/** Also emits `erased` when the conversation is deleted, and `refused` when it can no longer be read. */
export class DeskThread extends Thread {
  /** Once this is set, the server would refuse to send older messages. */
  isHandedBack = false;

  get hasOlder() {
    return !this.isHandedBack && super.hasOlder;
  }

  async open(options) {
    try {
      await super.open(options);
    } catch (error) {
      if (error.code !== "forbidden") throw error;
      this.dispatchEvent(new CustomEvent("refused"));
    }
  }

  receive(frame) {
    if (frame.type === "error" && frame.code === "forbidden") this.dispatchEvent(new CustomEvent("refused"));
    else if (frame.type === "deleted" && !frame.messages) this.dispatchEvent(new CustomEvent("erased"));
    else super.receive(frame);
  }
}
