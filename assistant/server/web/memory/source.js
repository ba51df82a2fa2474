// Shows the message that a source points to, as a quotation or in a dialog with the messages around it.

import { speaker } from "../chat/message.js";
import { openSheet } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { day } from "../lib/format.js";
import { splitAt } from "../lib/offsets.js";
import { plainText } from "../lib/plain-text.js";
import { orIfNotFound, path } from "../net/api.js";
import { hashParams, linkTo } from "../net/session.js";

const NEIGHBOURS = 2;
const SURROUNDING_CHARS = 600;
/** The query for messages that are shown as memory. Only the transcript shows what has been forgotten. */
export const AS_REMEMBERED = { hide_forgotten: true };

/** Fetches the message that a source points to. Resolves to null if it has been deleted. */
export function fetchSource(api, { conversation, message_id: id }) {
  return orIfNotFound(api.get(path`conversations/${conversation}/messages/${id}`, AS_REMEMBERED), null);
}

export function attribution(api, message) {
  return h("span.muted", `${speaker(message, api.user)} · ${day(message.created_at)}`);
}

export function quotation(api, message, body = plainText(message.text)) {
  return h("blockquote.quotation", attribution(api, message), forgottenNote(message) || body);
}

/** Returns a note to show in place of a message, or of its `part`, if nothing but asterisks is left of that. */
export function forgottenNote(message, part = message.text) {
  const note = "No longer remembered, after something was forgotten or erased.";
  return message.hidden && !/[\p{L}\p{N}]/u.test(part) && h("span.clamp.muted", note);
}

export async function openSource(api, source) {
  const message = await fetchSource(api, source);
  if (!message)
    return openSheet("excerpt", "Source", h("p.sheet-body.muted", "This message has been deleted."));
  const around = { before: message.seq + NEIGHBOURS + 1, limit: 2 * NEIGHBOURS + 1, ...AS_REMEMBERED };
  const { messages } = await api.get(path`conversations/${source.conversation}/messages`, around);
  const body = h(
    "div.sheet-body",
    messages.map((each) =>
      each.id === message.id ? quotation(api, each, highlightSpan(each.text, source)) : quotation(api, each),
    ),
    source.conversation !== hashParams().conversation &&
      h(
        "a",
        { href: linkTo({ conversation: source.conversation }), onclick: () => sheet.close() },
        "Open that conversation",
      ),
  );
  const sheet = openSheet("excerpt", "Source", body);
  body.querySelector("mark")?.scrollIntoView({ block: "center" });
}

function highlightSpan(text, { start = 0, end = SURROUNDING_CHARS }) {
  const [before, within, after] = splitAt(text, { start, end });
  return h(
    "div.plain",
    { dir: "auto" },
    before.length > SURROUNDING_CHARS && "…",
    before.slice(-SURROUNDING_CHARS),
    h("mark", within),
    after.slice(0, SURROUNDING_CHARS),
    after.length > SURROUNDING_CHARS && "…",
  );
}
