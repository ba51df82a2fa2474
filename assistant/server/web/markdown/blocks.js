// Markdown's block structure, as far as chat models use it. Each line is read once for each level of nesting.

const MAX_DEPTH = 12;
const MAX_COLUMNS = 40;
const FENCE = /^( *)(`{3,}(?!`)(?=[^`]*$)|~{3,})(.*)$/s;
const HEADING = /^ {0,3}(#{1,6}) +(\S.*)$/s;
const QUOTE = /^ {0,3}> ?/;
const ITEM = /^( *)([-*+]|\d{1,9}[.)]) +/;

const isBlank = (line) => !line.trim();
const isRule = (line) => /^(-{3,}|\*{3,}|_{3,})$/.test(line.replaceAll(" ", ""));
const indentOf = (line) => line.search(/[^ ]|$/);

/** Each block has a `type`, and the `line` at which it starts. */
export function parseBlocks(lines, depth = 0) {
  const blocks = [];
  for (let at = 0; at < lines.length;) {
    if (isBlank(lines[at])) {
      at++;
      continue;
    }
    const { end, ...block } = (readerAt(lines, at, depth) ?? readParagraph)(lines, at, depth);
    blocks.push({ ...block, line: at });
    at = end;
  }
  return blocks;
}

function readerAt(lines, at, depth) {
  const line = lines[at];
  if (FENCE.test(line)) return readCode;
  if (HEADING.test(line)) return readHeading;
  if (isRule(line)) return () => ({ type: "rule", end: at + 1 });
  if (depth < MAX_DEPTH && QUOTE.test(line)) return readQuote;
  if (depth < MAX_DEPTH && ITEM.test(line)) return readList;
  return alignmentsUnder(lines, at) ? readTable : null;
}

/** The first line from `at` on that fails `holds`. */
function endOfRun(lines, at, holds) {
  while (at < lines.length && holds(lines[at], at)) at++;
  return at;
}

function endOfText(lines, at, depth) {
  return endOfRun(lines, at, (line, next) => !isBlank(line) && !readerAt(lines, next, depth));
}

function readParagraph(lines, at, depth) {
  const end = endOfText(lines, at + 1, depth);
  const text = lines.slice(at, end).map((line) => line.trim());
  return { type: "paragraph", text: text.join("\n"), end };
}

function readHeading(lines, at) {
  const [, marks, text] = HEADING.exec(lines[at]);
  return { type: "heading", level: marks.length, text: text.trim(), end: at + 1 };
}

function readCode(lines, at) {
  const [, indent, fence, language] = FENCE.exec(lines[at]);
  const closes = (line) => line.startsWith(fence) && !line.replaceAll(fence[0], "");
  const end = endOfRun(lines, at + 1, (line) => !closes(line.trim()));
  const text = lines.slice(at + 1, end).map((line) => outdent(line, indent.length));
  return { type: "code", language: language.trim(), text: text.join("\n"), end: end + 1 };
}

function readQuote(lines, at, depth) {
  const end = endOfRun(lines, at, (line) => QUOTE.test(line));
  const inner = lines.slice(at, end).map((line) => line.replace(QUOTE, ""));
  return { type: "quote", blocks: parseBlocks(inner, depth + 1), end };
}

function readList(lines, at, depth) {
  const first = Number.parseInt(ITEM.exec(lines[at])[2]);
  const items = [];
  let marker;
  while (at < lines.length && (marker = ITEM.exec(lines[at])) && !isRule(lines[at])) {
    if (Number.isNaN(first) === /\d/.test(marker[2])) break;
    // Models indent what belongs to an item by anything from two spaces up.
    const inside = marker[1].length + 2;
    const end = endOfRun(lines, at + 1, (line) => isBlank(line) || indentOf(line) >= inside);
    const rest = lines.slice(at + 1, end).map((line) => outdent(line, marker[0].length));
    items.push(parseBlocks([lines[at].slice(marker[0].length), ...rest], depth + 1));
    at = end;
  }
  return { type: "list", first: Number.isNaN(first) ? null : first, items, end: at };
}

function readTable(lines, at, depth) {
  const alignments = alignmentsUnder(lines, at);
  const end = endOfRun(lines, at + 2, (line, next) => line.includes("|") && !readerAt(lines, next, depth));
  return {
    type: "table",
    alignments,
    head: cellsOf(lines[at]),
    rows: lines.slice(at + 2, end).map(cellsOf),
    end,
  };
}

/** The columns' alignments, if the line at `at` heads a table. */
function alignmentsUnder(lines, at) {
  if (!lines[at].includes("|") || !lines[at + 1]?.includes("|")) return null;
  const rules = cellsOf(lines[at + 1]);
  if (rules.length > MAX_COLUMNS || !rules.every((rule) => /^:?-+:?$/.test(rule))) return null;
  return rules.map((rule) => (rule.endsWith(":") ? (rule.startsWith(":") ? "center" : "right") : ""));
}

function cellsOf(line) {
  const inner = line.trim().replace(/^\||(?<!\\)\|$/g, "");
  return inner.split(/(?<!\\)\|/).map((cell) => cell.trim().replaceAll("\\|", "|"));
}

function outdent(line, spaces) {
  return line.slice(Math.min(spaces, indentOf(line)));
}
