// The documents that a reply cites: the numbered marks in its text, and the list under it.

import { fill, h, iconLink, inNewTab, isWebAddress } from "../lib/dom.js";
import { icon } from "../lib/icons.js";

const SHOWN_SOURCES = 6;

const citedDocuments = (message) => (message.sources ?? []).filter(({ kind }) => kind === "document");

function sourceLabel({ filename, library, title, section, page }) {
  // People know their own files by name, and two drafts share a title.
  const parts = new Set([!(library && title) && filename, title, section, page && `p. ${page}`]);
  return [...parts].filter(Boolean).join(" · ");
}

/** Creates what opens a source. With `citesByLink` that is a link, if the source has a web address. */
function opener(kind, source, { onCite, citesByLink }, attributes, ...children) {
  return citesByLink && isWebAddress(source.url)
    ? h(`a.${kind}`, { ...attributes, ...inNewTab(source.url) }, children)
    : h(`button.${kind}`, { ...attributes, onclick: () => onCite(source) }, children);
}

/** Returns a function from the number of a citation to its node, or to nothing if there is no such source. */
export function citationRenderer(message, options) {
  if (!options.onCite) return undefined;
  const sources = citedDocuments(message);
  return (mark) => {
    const source = sources.find((each) => each.number === mark);
    const label = source && `Source ${mark}: ${sourceLabel(source)}`;
    return source && opener("cite", source, options, { title: label, "aria-label": label }, `${mark}`);
  };
}

/** Returns one source for each document, which names no passage. */
function byDocument(sources) {
  const groups = Map.groupBy(sources, ({ library, document }) => `${library} ${document}`);
  return [...groups.values()].map((same) => ({
    ...same[0],
    number: null,
    section: null,
    page: null,
    quote: same.map(({ quote }) => quote).join("\n\n"),
  }));
}

/** Renders the list of sources under a reply. */
export function renderSources(message, options) {
  const cited = citedDocuments(message);
  if (!options.onCite || !cited.length) return null;
  // Unmatched passages were shown to the model, but nothing shows that the reply used them.
  const wasOnlyConsulted = cited.every(({ matched }) => matched === false);
  const sources = wasOnlyConsulted && options.citesByLink ? byDocument(cited) : cited;
  const chip = (source) =>
    h(
      "span.source",
      opener(
        "chip",
        source,
        options,
        { title: source.quote?.slice(0, 300) },
        source.number ? h("span.cite", `${source.number}`) : icon("file"),
        h("span.clip", sourceLabel(source)),
      ),
      !options.citesByLink && iconLink(`Open ${source.title ?? source.filename}`, source.url),
    );
  const label = wasOnlyConsulted && h("span.muted", "Consulted");
  const more = sources.length - SHOWN_SOURCES;
  const element = h(
    "div.chips",
    label,
    sources.slice(0, SHOWN_SOURCES).map(chip),
    more > 0 && h("button.chip", { onclick: () => fill(element, label, sources.map(chip)) }, `${more} more`),
  );
  return element;
}
