// The row under a message: its time, and the buttons that act on it.

import { copyButton, h, iconButton } from "../lib/dom.js";
import { day, time } from "../lib/format.js";
import { isLiveReply, revising } from "./offers.js";

/** Each takes a message and the options of `renderMessage`, and returns its control if it has one there. */
const ACTIONS = [
  (message) => copyButton("Copy the message", message.text),

  (message, { onEdit }) =>
    onEdit &&
    message.role === "user" &&
    message.status !== "sending" &&
    !message.superseded &&
    revising(iconButton("edit", "Edit the message", (event) => onEdit(message, event.currentTarget))),

  (message, { onAgain }) =>
    onAgain &&
    isLiveReply(message) &&
    revising(iconButton("again", "Ask for another answer", () => onAgain(message))),

  (message, { onInspect }) =>
    onInspect &&
    message.usage &&
    iconButton("chart", "Show what this reply drew on", () => onInspect(message)),

  (message, { onDelete }) =>
    onDelete &&
    message.status !== "sending" &&
    iconButton("trash", "Delete the message", () => onDelete(message)),

  (message, { ratings }) => message.role === "assistant" && message.text && ratings?.render(message),
];

export function renderFooter(message, options) {
  const { created_at } = message;
  return h(
    "footer",
    h("time", { datetime: created_at, title: day(created_at) }, time(created_at)),
    ACTIONS.map((action) => action(message, options)),
  );
}
