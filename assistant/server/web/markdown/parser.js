// Turns Markdown into tokens with markdown-it, set up for chat replies. Its HTML renderer is never used.

import MarkdownIt from "../vendor/markdown-it/markdown-it.esm.min.js";

// A quote takes one level, and a list with its item takes two.
const MAX_BLOCK_LEVEL = 24;
// Short rows are padded to the table's width, so a little text could otherwise make a huge table.
const MAX_PADDING_CELLS = 1000;
const CODE_INDENT = 4;
const MAX_URL_CHARS = 2000;
const URL_CHARACTERS = /^[\w\-.~:/?#@!$&+,;=%()]*/;
const CITATION = /\[\d{1,5}(?: ?[,，] ?\d{1,5}){0,20}\]/y;
const CELL_BORDER = /(?<!\\)\|/;
const OUTER_PIPES = /^\||(?<!\\)\|$/g;
const LINE_BREAK_TAG = /<br ?\/?>/y;

const parser = new MarkdownIt({ html: false, linkify: true, maxNesting: MAX_BLOCK_LEVEL + 2 }).disable([
  "reference", // A line such as "[1]: lease.pdf" would vanish, and turn the citation "[1]" into a link.
  "lheading", // While a reply streams, the first "-" of a list would make a heading of the line above.
  "autolink", // Tags such as "<xsl:template>" must be shown as written.
  "entity", // So must "&amp;".
]);

/** Returns the block tokens of a text. The `content` of an "inline" token is left for `parseInline`. */
export function parseBlocks(text) {
  return parser.parse(text, { tableCellBudget: MAX_PADDING_CELLS });
}

/** Returns the tokens of the text within one block. */
export function parseInline(text) {
  const tokens = [];
  parser.inline.parse(text, parser, {}, tokens);
  return tokens;
}

// Inline text is parsed only when its block is drawn, which an unchanged block is not.
parser.core.ruler.enableOnly(["normalize", "block"]);

// markdown-it drops the cells of a row that go beyond the header's. Here they join the last cell.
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
        const written = row.trim().replace(OUTER_PIPES, "").split(CELL_BORDER);
        const rest = written.slice(cells.length - 1);
        if (rest.length > 1) cells.at(-1).content = rest.join("|").replaceAll("\\|", "|").trim();
      }
    }
    return true;
  },
  { alt: ["paragraph", "reference"] },
);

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

// CommonMark does not close "**重要：**请", because it expects a space after the punctuation, and Chinese
// has none. Here "*" and "~~" open before anything but a space, and close after anything but a space.
parser.inline.State = class extends parser.inline.State {
  scanDelims(start, canSplitWord) {
    const run = super.scanDelims(start, canSplitWord);
    if (!canSplitWord) return run;
    const [before, after] = [this.src[start - 1], this.src[start + run.length]];
    return { length: run.length, can_open: Boolean(after?.trim()), can_close: Boolean(before?.trim()) };
  }
};

// A bare URL ends where Chinese text, a citation or emphasis follows it without a space.
const matchUrl = parser.linkify.matchAtStart.bind(parser.linkify);
parser.linkify.matchAtStart = (text) => matchUrl(URL_CHARACTERS.exec(text.slice(0, MAX_URL_CHARS))[0]);
// It is shown as written, because a decoded host name can look like another.
parser.normalizeLinkText = (url) => url;
// The renderer decides which URLs become links, and shows only the label of the others.
parser.validateLink = () => true;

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
