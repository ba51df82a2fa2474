// Renders a stored message, and the reply in progress.

import { button, copyButton, disclosure, fill, h, iconButton, iconLink } from "../lib/dom.js";
import { count, day, number, time, withSpaces } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { MarkdownView, renderMarkdown } from "../markdown/view.js";

const SHOWN_CHARS = 1500;
const MARKDOWN_CHARS = 200_000;
const SHOWN_SOURCES = 6;
const SPEAKERS = { assistant: "Assistant", agent: "Agent", system: "Note", tool: "Tool" };
const STEPS = {
  plan: "Planning",
  map: "Reading",
  refine: "Reading in order",
  summarize: "Summarising",
  collapse: "Combining findings",
  merge: "Combining summaries",
  write: "Writing",
};

/**
 * Renders a message. `user` is the customer's name, and is given only on the support desk. Each handler is
 * optional, and its button is shown only if it is given.
 */
export function renderMessage(message, { user, gallery, onCite, onInspect, onRetry, onConfirm, onDelete }) {
  if (message.role === "tool" || message.role === "system") return renderToolOrNote(message);
  const isOwn = message.role === (user ? "agent" : "user");
  const cited = (message.sources ?? []).filter(({ kind }) => kind === "document");
  const hasPictures = message.pictures?.length > 0;
  const isMarkdown = message.role !== "user" && message.text.length <= MARKDOWN_CHARS;
  return h(
    `article.message.${message.role}.${isOwn ? "own" : "other"}`,
    { "aria-label": speaker(message, user), "data-status": message.status },
    !isOwn && (user || message.role === "agent") && byline(message, user),
    hasPictures && gallery.render(message.pictures),
    (message.text || !hasPictures) &&
      h(
        "div.body",
        isMarkdown
          ? renderMarkdown(message.text, onCite && citationRenderer(cited, onCite))
          : plainText(message.text),
      ),
    onCite && sourceChips(cited, onCite),
    onConfirm &&
      message.confirmation &&
      h("button.primary.confirm", { onclick: () => onConfirm(message) }, message.confirmation.label),
    message.unsupported &&
      h("p.doubt", `Not found in the document passages: ${message.unsupported.join(" · ")}`),
    message.status === "cancelled" && h("p.muted", "Stopped"),
    message.cut_off && h("p.muted", "Cut off at the model's length limit"),
    message.status === "failed" && renderFailure(message, onRetry),
    h(
      "footer",
      h("time", { datetime: message.created_at, title: day(message.created_at) }, time(message.created_at)),
      copyButton("Copy the message", message.text),
      onInspect &&
        message.usage &&
        iconButton("chart", "Show what this reply drew on", () => onInspect(message)),
      onDelete &&
        message.status !== "sending" &&
        iconButton("trash", "Delete the message", () => onDelete(message)),
    ),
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

/** Renders plain text. A long text is cut short, with a button that shows the rest. */
export function plainText(text) {
  const element = h("div.plain", { dir: "auto" }, text.slice(0, SHOWN_CHARS));
  if (text.length > SHOWN_CHARS) {
    element.append(
      "…",
      button(null, `Show all ${count(text.length, "character")}`, () => fill(element, text)),
    );
  }
  return element;
}

/** Shows the reply in progress: its text so far, and the tool or step that is running. */
export class DraftView {
  #text = new MarkdownView();
  #label = h("span");
  #progress = h("progress", { "aria-label": "Progress" });
  #status = h("div.working", h("span.pulse"), this.#label, this.#progress);
  element = h(
    "article.message.assistant.draft",
    { "aria-label": "Assistant", "aria-busy": "true" },
    this.#text.element,
    this.#status,
  );

  show(draft) {
    const { text = "", activity } = draft ?? {};
    this.#text.show(text);
    this.#label.textContent = activity ? activityLabel(activity) : text ? "" : "Thinking";
    this.#progress.hidden = !(activity?.total > 1);
    if (!this.#progress.hidden) this.#progress.value = activity.done / activity.total;
  }
}

function activityLabel({ name, step, done, total }) {
  const label = step ? (STEPS[step] ?? withSpaces(step)) : `Using ${withSpaces(name)}`;
  return total > 1 ? `${label} · ${number(done)} of ${number(total)}` : label;
}

function byline(message, user) {
  return h("header", speaker(message, user), message.role === "agent" && h("span.tag", "Human agent"));
}

function renderToolOrNote({ role, name, text }) {
  const title = role === "tool" ? `Used ${withSpaces(name ?? "a tool")}` : "Imported note";
  return disclosure("details.aside", title, () =>
    text ? plainText(text) : h("p.muted", "Its text is not shown here."),
  );
}

function renderFailure(message, onRetry) {
  const retry = onRetry && button(null, "Try again", () => onRetry(message));
  return h("p.problem", icon("alert"), h("span", message.error ?? "This message got no reply."), retry);
}

function sourceLabel({ filename, library, title, section, page }) {
  // People know their own files by name, and two drafts share a title.
  const parts = new Set([!(library && title) && filename, title, section, page && `p. ${page}`]);
  return [...parts].filter(Boolean).join(" · ");
}

function citationRenderer(sources, onCite) {
  return (mark) => {
    const source = sources.find((each) => each.number === mark);
    const label = source && `Source ${mark}: ${sourceLabel(source)}`;
    return (
      source &&
      h("button.cite", { title: label, "aria-label": label, onclick: () => onCite(source) }, `${mark}`)
    );
  };
}

function sourceChips(sources, onCite) {
  if (!sources.length) return null;
  const chip = (source) =>
    h(
      "span.source",
      h(
        "button.chip",
        { title: source.quote?.slice(0, 300), onclick: () => onCite(source) },
        source.number ? h("span.cite", `${source.number}`) : icon("file"),
        h("span.clip", sourceLabel(source)),
      ),
      iconLink(`Open ${source.title ?? source.filename}`, source.url),
    );
  // Unmatched passages were shown to the model, but nothing shows that the reply used them.
  const label = sources.every(({ matched }) => matched === false) && h("span.muted", "Consulted");
  const more = sources.length - SHOWN_SOURCES;
  const element = h(
    "div.chips",
    label,
    sources.slice(0, SHOWN_SOURCES).map(chip),
    more > 0 && h("button.chip", { onclick: () => fill(element, label, sources.map(chip)) }, `${more} more`),
  );
  return element;
}
