// The documents that a reply cites: the numbered marks in its text, and the list under it.

import { fill, h, iconLink } from "../lib/dom.js";
import { icon } from "../lib/icons.js";

const SHOWN_SOURCES = 6;

const citedDocuments = (message) => (message.sources ?? []).filter(({ kind }) => kind === "document");

function sourceLabel({ filename, library, title, section, page }) {
  // People know their own files by name, and two drafts share a title.
  const parts = new Set([!(library && title) && filename, title, section, page && `p. ${page}`]);
  return [...parts].filter(Boolean).join(" · ");
}

/** Returns a function from the number of a citation to its node, or to nothing if there is no such source. */
export function citationRenderer(message, { onCite }) {
  if (!onCite) return undefined;
  const sources = citedDocuments(message);
  return (mark) => {
    const source = sources.find((each) => each.number === mark);
    const label = source && `Source ${mark}: ${sourceLabel(source)}`;
    return (
      source &&
      h("button.cite", { title: label, "aria-label": label, onclick: () => onCite(source) }, `${mark}`)
    );
  };
}

/** Renders the list of sources under a reply. */
export function renderSources(message, { onCite }) {
  const sources = citedDocuments(message);
  if (!onCite || !sources.length) return null;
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
