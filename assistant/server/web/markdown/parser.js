// Turns Markdown into tokens with markdown-it, set up for chat replies. Its HTML renderer is never used.

import { addressAt } from "../lib/addresses.js";
import { isLinkable } from "../lib/dom.js";
import MarkdownIt from "../vendor/markdown-it/markdown-it.esm.min.js";
import { emphasisRule, pairEmphasis } from "./emphasis.js";
import { escapeRule } from "./escapes.js";
import { formulaLinesRule, formulaRule } from "./formulas.js";

// A quote takes one level, and a list with its item takes two.
const MAX_BLOCK_LEVEL = 24;
// Short rows are padded to the table's width, so a little text could otherwise make a huge table.
const MAX_PADDING_CELLS = 1000;
const CODE_INDENT = 4;
const CITATION = /\[\d{1,5}(?: ?[,，] ?\d{1,5}){0,20}\]/y;
const CELL_BORDER = /(?<!\\)\|/;
// A cell in which a "|" may also stand inside code or a formula.
const WHOLE_CELL = /(?<=^|\|)(?:`[^`]+`|\$[^\s$][^$]{0,200}(?<!\s)\$(?!\d)|\\\(.{1,200}?\\\)|\\\||[^|])*/g;
const NOT_A_BLOCK = /^(?:>(?:[=\d]|>> )|\* \*[ /][* ]*[^* ])/;
const SCHEME_BEFORE_COLON = /(?<![a-z\d])https?$/i;
const OUTER_PIPES = /^\||(?<!\\)\|$/g;
const LINE_BREAK_TAG = /<br ?\/?>/y;

const parser = new MarkdownIt({ html: false, maxNesting: MAX_BLOCK_LEVEL + 2 }).disable([
  "reference", // A line such as "[1]: lease.pdf" would vanish, and turn the citation "[1]" into a link.
  "lheading", // While a reply streams, the first "-" of a list would make a heading of the line above.
  "autolink", // Tags such as "<xsl:template>" must be shown as written.
  "entity", // So must "&amp;".
  "strikethrough", // The rule for emphasis reads "~~" too.
]);

/** Returns the block tokens of a text. The `content` of an "inline" token is left for `parseInline`. */
export function parseBlocks(text) {
  return parser.parse(text, { tableCellBudget: MAX_PADDING_CELLS });
}

/** Returns the tokens of the text within one block. */
export function parseInline(text) {
  const tokens = [];
  parser.inline.parse(text, parser, {}, tokens);
  return pairEmphasis(tokens);
}

// Inline text is parsed only when its block is drawn, which an unchanged block is not.
parser.core.ruler.enableOnly(["normalize", "block"]);

// markdown-it drops the cells of a row that go beyond the header's. Such a row is split again, sparing
// the "|" in code and formulas, and whatever is still too much joins the last cell.
const [tableRule] = parser.block.ruler.getRules("");
parser.block.ruler.at(
  "table",
  (state, startLine, endLine, isLookahead) => {
    const first = state.tokens.length;
    if (!tableRule(state, startLine, endLine, isLookahead)) return false;
    let line, cells;
    for (const token of state.tokens.slice(first)) {
      if (token.type === "tr_open") [line, cells] = [token.map[0], []];
      else if (token.type === "inline") cells.push(token);
      else if (token.type === "tr_close") {
        const row = state.src.slice(state.bMarks[line] + state.tShift[line], state.eMarks[line]);
        fitCells(cells, row.trim().replace(OUTER_PIPES, ""));
      }
    }
    return true;
  },
  { alt: ["paragraph", "reference"] },
);

function fitCells(cells, row) {
  const split = row.split(CELL_BORDER);
  if (split.length <= cells.length) return;
  const spared = row.match(WHOLE_CELL);
  const written = spared.length < cells.length ? split : spared;
  cells.forEach((cell, at) => {
    const text = cell === cells.at(-1) ? written.slice(at).join("|") : written[at];
    cell.content = text.replaceAll("\\|", "|").trim();
  });
}

// markdown-it drops whatever is nested beyond `maxNesting`. Just before that, it becomes a paragraph.
const paragraphRule = parser.block.ruler.getRules("").at(-1);
parser.block.ruler.before(
  "table",
  "too_deep",
  (state, startLine, endLine) => state.level >= MAX_BLOCK_LEVEL && paragraphRule(state, startLine, endLine),
);

// Models indent what belongs to a numbered item by as little as two spaces, where CommonMark needs the
// width of "1. ". This rule makes no token. It lowers the item's indent to that of its next line.
parser.block.ruler.before("table", "short_indent", (state, startLine) => {
  const item = state.tokens.at(-1);
  if (item?.type !== "list_item_open") return false;
  const missing = state.blkIndent - state.sCount[state.skipEmptyLines(startLine + 1)];
  const digits = item.info.length;
  if (missing > 0 && missing <= digits && missing < CODE_INDENT) {
    state.blkIndent -= missing;
    // The item's own line would otherwise be read from the new indent, inside its number.
    state.bMarks[startLine] += state.tShift[startLine];
    state.tShift[startLine] = 0;
  }
  return false;
});

// ">= 3", ">5 kg" and Python's ">>> " are no quotes, and a crontab's "* * * * * job" is no list.
parser.block.ruler.before("blockquote", "not_a_block", (state, startLine, endLine) => {
  const line = state.src.slice(state.bMarks[startLine] + state.tShift[startLine], state.eMarks[startLine]);
  return NOT_A_BLOCK.test(line) && paragraphRule(state, startLine, endLine);
});

parser.block.ruler.before("table", "formula_lines", formulaLinesRule, { alt: ["paragraph"] });

parser.inline.ruler.before("escape", "formula", formulaRule);
parser.inline.ruler.at("escape", escapeRule);
parser.inline.ruler.at("emphasis", emphasisRule);

// A bare address. The parser stops at its colon, when the scheme has already been taken as text.
parser.inline.ruler.at("linkify", (state, isLookahead) => {
  if (isLookahead || state.linkLevel > 0 || !state.src.startsWith("://", state.pos)) return false;
  const [scheme] = SCHEME_BEFORE_COLON.exec(state.pending.slice(-6)) ?? [];
  const address = scheme && addressAt(state.src, state.pos - scheme.length);
  if (!address) return false;
  state.pending = state.pending.slice(0, -scheme.length);
  state.push("address", "", 0).content = address;
  state.pos += address.length - scheme.length;
  return true;
});

// Anything else that looks like a link stays as written, since it is often code: "handlers[name](event)".
parser.validateLink = isLinkable;

addInlineRule("citation", CITATION);
// This is the only way to break a line in a table cell.
addInlineRule("hardbreak", LINE_BREAK_TAG);

/** Makes each match of a sticky `pattern` a token of that `type`, unless a built-in rule takes it first. */
function addInlineRule(type, pattern) {
  parser.inline.ruler.push(type, (state, isLookahead) => {
    pattern.lastIndex = state.pos;
    // A match during the search for the end of a link's label would count as a link within a link.
    const match = !isLookahead && pattern.exec(state.src);
    if (!match) return false;
    state.push(type, "", 0).content = match[0];
    state.pos += match[0].length;
    return true;
  });
}
