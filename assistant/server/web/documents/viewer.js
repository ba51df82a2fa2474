// A document's text between its outline and its real page, opened at a cited passage.

import { openSheet } from "../lib/dialogs.js";
import { h, iconButton, iconLink } from "../lib/dom.js";
import { number } from "../lib/format.js";
import { offsetConverter } from "../lib/offsets.js";
import { orIfNotFound, path } from "../net/api.js";
import { PagePictures } from "./page-pictures.js";
import { troubleWith } from "./status.js";
import { TextPages } from "./text-pages.js";

// The browser lays out only the blocks in sight, which is what lets a whole book open at once.
const BLOCK_CHARS = 4000;
const CHARS_PER_LINE = 70;
const DOWNLOAD_MS = 60_000;
const NOT_KEPT = "This document was stored before files were kept. Upload it again to see its real pages.";

/** Opens the document viewer. `source` is a citation, or only `{ document }` to open at the start. */
export async function openDocument(api, source) {
  const found = await findDocument(api, source);
  if (!found) {
    const notice = h("p.muted", "This document has been deleted.");
    return openSheet("excerpt", source.filename ?? "Document", h("div.sheet-body", notice));
  }
  const text = await api.get(`${found.route}/text`);
  const indexOf = offsetConverter(text);
  const span = locateQuote(text, source, indexOf);
  const pageStarts = found.page_starts?.map(indexOf) ?? [];
  const pages = new TextPages(pageStarts);
  const sections = found.outline.map(({ start, end, ...section }) => ({
    ...section,
    start: indexOf(start),
    lastPage: pages.at(indexOf(end) - 1),
  }));
  const blocks = renderBlocks(text, sections, pageStarts, span);
  const links = sections.map((section) => outlineLink(section, () => goTo(section)));
  const pageLabel = h("span.tag", { hidden: !pages.count });
  let currentPage;

  /** Has the outline, the page's number and its picture agree on a place in the text. */
  function showPlace(index, at = pages.at(index)) {
    const current = sections.findLastIndex((section) => section.start <= index);
    links.forEach((link, place) => (link.ariaCurrent = place === current ? "location" : null));
    currentPage = at;
    pageLabel.textContent = `Page ${number(at)} of ${number(pages.count)}`;
    return pictures?.show(at);
  }

  function goTo(section) {
    blocks.get(section.start)?.scrollIntoView();
    return showPlace(section.start);
  }

  function goToPage(at) {
    pages.scrollTo(at);
    return showPlace(pages.startOf(at), at);
  }

  function followScrolling() {
    const at = pages.inSight(page, currentPage);
    return at !== currentPage && showPlace(pages.startOf(at), at);
  }

  const page = h(
    "section.page",
    { "aria-label": "Text", tabindex: 0, autofocus: true, onscrollend: followScrolling },
    pages.among(blocks),
  );
  const isQuoteGone = source.quote && !span;
  const pictures = found.size && found.pages ? new PagePictures(api, found, goToPage) : null;
  const notice = troubleWith(found) || (found.pages && !found.size && NOT_KEPT);
  const sheet = openSheet(
    "viewer",
    (source.library && found.title) || found.filename,
    notice && h("div.banner", notice),
    isQuoteGone &&
      h("div.banner", `The document has changed, and no longer says: “${source.quote.slice(0, 300)}”`),
    h(
      "div.columns",
      links.length > 0 && h("nav.outline", { "aria-label": "Outline" }, links),
      page,
      pictures?.element,
    ),
  );
  const canDownload = found.size && !found.route.startsWith("library/");
  const tools = [
    pageLabel,
    iconLink("Open the article", found.url),
    canDownload && iconButton("download", `Download ${found.filename}`, () => download(api, found)),
  ];
  sheet.querySelector("h2").after(...tools.filter(Boolean));
  const shown =
    !span && source.page && source.page <= pages.count ? goToPage(source.page) : showPlace(span?.start);
  links.find((link) => link.ariaCurrent)?.scrollIntoView({ block: "center" });
  const mark = page.querySelector("mark");
  mark?.scrollIntoView({ block: mark.offsetHeight < page.clientHeight ? "center" : "start" });
  await shown;
}

/** Saves the document's file. A plain link could not carry the token. */
async function download(api, { route, filename }) {
  const href = URL.createObjectURL(await api.file(`${route}/file`));
  h("a", { href, download: filename }).click();
  setTimeout(() => URL.revokeObjectURL(href), DOWNLOAD_MS);
}

/**
 * Finds the cited document among the user's or in the library. Both may use the id, so the version decides.
 */
async function findDocument(api, { document: id, version, earlier, library }) {
  const describe = async (route) =>
    orIfNotFound(
      api.get(route).then((entry) => ({ ...entry, route })),
      null,
    );
  const own = library ? null : await describe(path`documents/${id}`);
  if (own && (!version || own.version === version)) return own;
  const kept = earlier && own?.earlier_version === version && (await describe(`${own.route}/earlier`));
  if (kept) return { ...kept, filename: `${kept.filename} (earlier version)` };
  const shared = await describe(path`library/${id}`);
  return shared?.version === version || !own ? shared : own;
}

/** Returns the cited span, or null. If a new version has moved the quote, it is searched for. */
function locateQuote(text, { start = 0, end = 0, quote }, indexOf) {
  const span = { start: indexOf(start), end: indexOf(end) };
  if (!quote || text.startsWith(quote, span.start)) return end ? span : null;
  const moved = text.indexOf(quote);
  return moved < 0 ? null : { start: moved, end: moved + quote.length };
}

/** Returns the text as a map from start index to element. Every section and page starts a new element. */
function renderBlocks(text, sections, pageStarts, span) {
  const titles = new Map(sections.map((section) => [section.start, section.title]));
  const borders = [...new Set([0, ...titles.keys(), ...pageStarts, text.length])].sort((a, b) => a - b);
  const blocks = new Map();
  borders.slice(1).forEach((limit, at) => {
    for (let start = borders[at], end; start < limit; start = end) {
      const chunk = text.slice(start, Math.min(start + BLOCK_CHARS, limit));
      const firstLine = chunk.slice(0, chunk.indexOf("\n") + 1 || chunk.length);
      const isHeading = titles.has(start) && isHeadingOf(firstLine, titles.get(start));
      end =
        start +
        (isHeading ? firstLine.length : start + chunk.length === limit ? chunk.length : lastBreakIn(chunk));
      const hashes = isHeading ? /^(#+ )?/.exec(firstLine)[0].length : 0;
      const block = h(
        isHeading ? "h3" : "div",
        { dir: "auto" },
        highlightSpan(text, start + hashes, end, span),
      );
      block.style.containIntrinsicBlockSize = `auto ${Math.ceil((end - start) / CHARS_PER_LINE)}lh`;
      blocks.set(start, block);
    }
  });
  return blocks;
}

function isHeadingOf(line, title) {
  return line.includes(title) && line.length < title.length + 30;
}

function lastBreakIn(chunk) {
  const endsInSurrogatePair = /[\ud800-\udbff]$/.test(chunk);
  return chunk.lastIndexOf("\n") + 1 || chunk.lastIndexOf(" ") + 1 || chunk.length - endsInSurrogatePair;
}

function highlightSpan(text, start, end, span) {
  const [from, to] = [span?.start, span?.end].map((edge = 0) => Math.min(Math.max(edge, start), end));
  return [text.slice(start, from), from < to && h("mark", text.slice(from, to)), text.slice(to, end)];
}

function outlineLink({ title, level, page, lastPage }, onclick) {
  const range = lastPage > page ? `${page}–${lastPage}` : `${page}`;
  const style = { paddingInlineStart: `${Math.min(level, 6) * 12}px` };
  return h("button", { onclick, style, title }, h("span.clip", title), page && h("span.muted", range));
}
