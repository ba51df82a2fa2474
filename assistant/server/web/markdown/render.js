// Builds DOM nodes from the parser's tokens. Text only ever becomes text nodes, and no image is loaded.

import { copyButton, externalLink, h } from "../lib/dom.js";
import { parseInline } from "./parser.js";

// The parser does not limit how deeply emphasis nests, and a very deep tree crashes the browser's tab.
const MAX_DEPTH = 32;

/** Returns the nodes for a text that has no blocks. */
export function renderInline(text) {
  return renderTokens(parseInline(text));
}

/**
 * Returns the nodes for a list of tokens, in which each element is an opening and a closing token.
 * `renderCitation(number)` returns the node for a mark such as "[2]", or nothing if there is no such source.
 */
export function renderTokens(tokens, renderCitation) {
  const open = [{ children: [] }];
  let isInLink = false;
  for (const token of tokens) {
    if (token.tag === "a") isInLink = token.nesting > 0;
    if (token.nesting > 0) {
      // Elements that are too deep put their content straight into the one above.
      open.push({ token, children: open.length > MAX_DEPTH ? open.at(-1).children : [] });
    } else if (token.nesting < 0) {
      const { token: opening, children } = open.pop();
      if (open.length <= MAX_DEPTH) open.at(-1).children.push(renderContainer(opening, children));
    } else {
      open.at(-1).children.push(renderLeaf(token, isInLink, renderCitation));
    }
  }
  return open[0].children;
}

function renderContainer(token, children) {
  switch (token.type) {
    case "paragraph_open":
    case "bullet_list_open":
    case "ordered_list_open":
      return h(token.tag, { dir: "auto", start: token.attrGet("start") }, children);
    case "heading_open":
      // The page itself uses h1 and h2.
      return h(`h${Math.min(Number(token.tag[1]) + 2, 6)}`, { dir: "auto" }, children);
    case "table_open":
      return h("div.table", h("table", children));
    case "th_open":
    case "td_open":
      return h(token.tag, { style: { textAlign: token.attrGet("style")?.split(":")[1] ?? "" } }, children);
    case "link_open":
      // Without a target it is code, such as "handlers[0]()".
      if (!token.attrGet("href")) return h("span", "[", children, "]()");
      return externalLink(token.attrGet("href"), children.length ? children : token.attrGet("href"));
    case "s_open":
      return h("del", children);
    default:
      return h(token.tag, children);
  }
}

/** Inside a link, images and citations stay text, because a link cannot hold a link or a button. */
function renderLeaf(token, isInLink, renderCitation) {
  switch (token.type) {
    case "inline":
      return renderTokens(parseInline(token.content), renderCitation);
    case "fence":
    case "code_block":
      return renderCode(token.info.trim(), token.content.replace(/\n$/, ""));
    case "code_inline":
      return h("code", token.content);
    case "hr":
      return h("hr");
    case "softbreak":
    case "hardbreak":
      return h("br");
    case "image": {
      const label = `Image: ${token.content || token.attrGet("src")}`;
      return isInLink ? label : externalLink(token.attrGet("src"), label);
    }
    case "citation": {
      const marks = token.content.match(/\d+/g).map((number) => renderCitation?.(Number(number)));
      return !isInLink && marks.every(Boolean) ? marks : token.content;
    }
    default:
      return token.content;
  }
}

function renderCode(language, code) {
  const caption = h("figcaption", h("span.clip", language), copyButton("Copy the code", code));
  return h("figure", caption, h("pre", h("code", code)));
}
