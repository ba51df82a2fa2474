// Renders a stored message.

import { button, disclosure, h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { plainText } from "../lib/plain-text.js";
import { renderMarkdown } from "../markdown/view.js";
import { renderFooter } from "./footer.js";
import { renderHandoffNote } from "./handoff-note.js";
import { renderOffer } from "./offers.js";
import { citationRenderer, renderSources } from "./sources.js";

const SPEAKERS = { assistant: "Assistant", agent: "Agent", system: "Note", tool: "Tool" };

/**
 * Renders a message. Only the support desk gives `options.user` and `options.agent`, which are names. Each
 * handler among the options is optional, and its button is shown only if it is given.
 */
export function renderMessage(message, options) {
  const { user, gallery, onRetry, onConfirm } = options;
  if (message.handoff) return renderHandoffNote(message, options);
  if (message.role === "tool" || message.role === "system") return renderToolOrNote(message);
  const isOwn = user ? message.role === "agent" && message.name === options.agent : message.role === "user";
  const hasPictures = message.pictures?.length > 0;
  return h(
    `article.message.${message.role}.${isOwn ? "own" : "other"}`,
    { "aria-label": speaker(message, user), "data-status": message.status },
    (user || message.role === "agent") && byline(message, user, isOwn),
    hasPictures && gallery.render(message.pictures),
    (message.text || !hasPictures) && h("div.body", renderText(message, options)),
    renderSources(message, options),
    onConfirm &&
      message.confirmation &&
      h("button.primary.confirm", { onclick: () => onConfirm(message) }, message.confirmation.label),
    message.unsupported &&
      h("p.doubt", `Not found in the document passages: ${message.unsupported.join(" · ")}`),
    renderOffer(message, options),
    message.cut_off && h("p.muted", "Cut off at the model's length limit"),
    message.status === "failed" && renderFailure(message, onRetry),
    renderFooter(message, options),
  );
}

/** Renders consecutive superseded messages, collapsed. `options` are those of `renderMessage`. */
export function renderSuperseded(messages, options) {
  const spoken = messages.filter(({ role }) => role !== "tool").length || messages.length;
  return disclosure("details.superseded.muted", `${count(spoken, "earlier message")}, since replaced`, () => [
    h("p", "An edit or another answer took their place. They are kept, but the assistant does not use them."),
    ...messages.map((message) => renderMessage(message, { ...options, onRetry: null })),
  ]);
}

/** Returns the speaker's label. A user's name follows their role, so that no name can pose as a role. */
export function speaker({ role, name }, user) {
  if (role !== "user") return name ?? SPEAKERS[role];
  if (user) return `Customer · ${name ?? user}`;
  return name ? `User · ${name}` : "You";
}

/** Only the assistant writes Markdown. What a person typed is shown as typed. */
function renderText(message, options) {
  const { role, text } = message;
  if (role !== "assistant") return plainText(text);
  return renderMarkdown(text, citationRenderer(message, options));
}

function byline(message, user, isOwn) {
  const tag = message.role === "agent" && h("span.tag", isOwn ? "You" : "Human agent");
  return h("header", speaker(message, user), tag);
}

function renderToolOrNote({ role, label, text }) {
  const title = role === "tool" ? label : "Imported note";
  return disclosure("details.aside", title, () =>
    text ? plainText(text) : h("p.muted", "Its text is not shown here."),
  );
}

function renderFailure(message, onRetry) {
  const retry = onRetry && button(null, "Try again", () => onRetry(message));
  const outcome = message.role === "agent" ? "This message was not delivered." : "This message got no reply.";
  return h("p.problem", icon("alert"), h("span", message.error ?? outcome), retry);
}
