// The line under a message that is unsent, stopped or superseded, with what can be done about it.

import { button, h } from "../lib/dom.js";

const WILL_BE_SENT = "Not sent yet. It will go once you are back online.";
const AT_RISK = "Not sent yet, and this browser cannot keep it. Leave the page open.";

export function renderOffer(message, { onAgain, onRestore }) {
  if (message.status === "sending") return h("p.unsent.muted", message.isAtRisk ? AT_RISK : WILL_BE_SENT);
  const isStopped = message.status === "cancelled";
  const action = (label, perform) => perform && revising(button(null, label, () => perform(message)));
  const offer = message.superseded
    ? message.role === "assistant" && action("Use this version", onRestore)
    : isStopped && isLiveReply(message) && action("Try again", onAgain);
  return (isStopped || offer) && h("p.offer.muted", isStopped && h("span", "Stopped"), offer);
}

export const isLiveReply = ({ role, superseded }) => role === "assistant" && !superseded;

/** Marks a button that changes the branch. The styles hide it where the server would refuse that. */
export function revising(control) {
  control.classList.add("revise");
  return control;
}
