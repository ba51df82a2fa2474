// Builds DOM nodes from the parser's tokens. Text only ever becomes text nodes, and no image is loaded.

import { externalLink, h } from "../lib/dom.js";
import { UNSPACED_LETTER } from "../lib/scripts.js";
import { renderCode } from "./code.js";
import { KeptNodes } from "./kept-nodes.js";
import { renderFormula } from "./maths.js";
import { parseInline } from "./parser.js";

// The parser does not limit how deeply emphasis nests, and a very deep tree crashes the browser's tab.
const MAX_DEPTH = 32;
const SHORT_CELL_CHARS = 8;

/** Returns the nodes for a text that has no blocks. */
export function renderInline(text) {
  return renderTokens(parseInline(text));
}

/**
 * Returns the nodes for a list of tokens, in which each element is an opening and a closing token.
 * `renderCitation(number)` returns the node for a mark such as "[2]", or nothing if there is no such source.
 * `kept` holds the formulas and coloured code of the last time that these tokens' block was drawn.
 */
export function renderTokens(tokens, renderCitation, kept = new KeptNodes()) {
  const open = [{ children: [] }];
  let isInLink = false;
  for (const [at, token] of tokens.entries()) {
    // A displayed formula is on a line of its own already.
    if (token.type === "softbreak" && (tokens[at - 1]?.meta?.isDisplay || tokens[at + 1]?.meta?.isDisplay))
      continue;
    if (token.tag === "a") isInLink = token.nesting > 0;
    if (token.type === "list_item_open") keepNumber(token, open.at(-1));
    if (token.nesting > 0) {
      // Elements that are too deep put their content straight into the one above.
      open.push({ token, children: open.length > MAX_DEPTH ? open.at(-1).children : [] });
    } else if (token.nesting < 0) {
      const { token: opening, children } = open.pop();
      if (open.length <= MAX_DEPTH) open.at(-1).children.push(renderContainer(opening, children));
    } else {
      open.at(-1).children.push(renderLeaf(token, isInLink, renderCitation, kept));
    }
  }
  return open[0].children;
}

/** Gives an item the number that was written, unless its list has the same one throughout: "1. 1. 1.". */
function keepNumber(item, list) {
  if (!item.info) return;
  const [first, written] = [Number(list.token.attrGet("start") ?? 1), Number(item.info)];
  const expected = list.nextNumber ?? first;
  const number = written === first ? expected : written;
  if (number !== expected) item.meta = { number };
  list.nextNumber = number + 1;
}

function renderContainer(token, children) {
  switch (token.type) {
    case "paragraph_open":
    case "bullet_list_open":
    case "ordered_list_open":
      return h(token.tag, { dir: "auto", start: token.attrGet("start") }, children);
    case "list_item_open":
      return h("li", { value: token.meta?.number }, children);
    case "heading_open":
      // The page itself uses h1 and h2.
      return h(`h${Math.min(Number(token.tag[1]) + 2, 6)}`, { dir: "auto" }, children);
    case "table_open":
      return h("div.table", h("table", children));
    case "th_open":
    case "td_open":
      return renderCell(token, children);
    case "link_open":
      // Without a target it is code, such as "handlers[0]()".
      if (!token.attrGet("href")) return h("span", "[", children, "]()");
      return externalLink(
        token.attrGet("href"),
        children.length ? children : token.attrGet("href"),
        token.attrGet("title"),
      );
    default:
      return h(token.tag, children);
  }
}

function renderCell(token, children) {
  const textAlign = token.attrGet("style")?.split(":")[1];
  const cell = h(token.tag, { style: textAlign && { textAlign } }, children);
  const text = cell.textContent;
  if (UNSPACED_LETTER.test(text)) cell.dataset.width = text.length > SHORT_CELL_CHARS ? "long" : "short";
  return cell;
}

/** Inside a link, images and citations stay text, because a link cannot hold a link or a button. */
function renderLeaf(token, isInLink, renderCitation, kept) {
  switch (token.type) {
    case "inline":
      return renderTokens(parseInline(token.content), renderCitation, kept);
    case "fence":
    case "code_block":
      return renderCode(token.info.trim(), token.content.replace(/\n$/, ""), kept);
    case "formula":
      return renderFormula(token.content, token.meta, kept);
    case "address":
      return externalLink(token.content, token.content);
    case "code_inline":
      return h("code", token.content);
    case "hr":
      return h("hr");
    case "softbreak":
    case "hardbreak":
      return h("br");
    case "image": {
      if (!token.attrGet("src")) return `![${token.content}]()`;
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
