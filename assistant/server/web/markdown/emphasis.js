// Emphasis and strikethrough.
//
// CommonMark's rules take the marks out of "2*3*4" and "__init__.py", and leave them in "**重要：**请". Here a
// run of marks counts only at the edge of a word, and pairs only with a run of its own length. The rest is text.

import { UNSPACED } from "../lib/scripts.js";

const RUN = /\*+|_+|~+/y;
const BOLD_ITALIC = 3;
// A closing run looks no further back, so that a flood of marks takes linear time.
const MAX_OPEN_RUNS = 32;

const pattern = (source) => new RegExp(source, "v");
const IS_UNSPACED = pattern(`^${UNSPACED}`);
const UNSPACED_WORD = pattern(String.raw`^[${UNSPACED}&&\p{L}]`);
const IS_WORD = pattern(String.raw`^[[\p{L}\p{M}\p{N}]--${UNSPACED}]`);
// Space, opening punctuation, another mark, or anything beyond ASCII that is not part of a word or a sum.
const BEFORE_A_WORD = pattern(String.raw`[\s\(\["'*_~>[\P{ASCII}--[\p{L}\p{M}\p{N}\p{Sc}\p{Sm}°]]]`);
const IS_PRICE = /^\p{Sc}\d/u;
const CLOSES_OR_JOINS = /[.,;:)\]}/=\\-]/;
const OPENS_OR_JOINS = /[([{,，、/=^\\]/;
const FEW_WORDS = /^[^\s,]+(?: [^\s,]+){0,3}$/;
const NAME_IN_CODE = /^(?:(?:\*args|\*\*kwargs)(?![\w*])|_[a-z\d]+_[a-z\d])/i;
const AFTER_A_MEASURE = /\d["']$/;
const OPENING_QUOTE = /^[“‘「『《]/;
const OPERATOR_OR_PATTERN = pattern(String.raw`^(?:.[\p{Sm}--[<\|~]]|\.\?|\)/)`);
const EXTENSION_OR_OPERAND = /^(?:\.[a-z]|[({])/i;

/** An inline rule that makes a token of each run of marks, for `pairEmphasis`. */
export function emphasisRule(state, isLookahead) {
  RUN.lastIndex = state.pos;
  const [marks] = (!isLookahead && RUN.exec(state.src)) || [];
  if (!marks) return false;
  const { src, pos: start } = state;
  const end = (state.pos += marks.length);
  const before = [...src.slice(Math.max(start - 2, 0), start)].at(-1) ?? " ";
  const run = {
    mark: marks[0],
    left: marks.length,
    // "**" and "~~" are seldom anything but markup, so they count in more places than "*" and "_" do.
    isDouble: marks.length > 1 && marks[0] !== "_",
    start,
    end,
    src,
    before,
    after: src.slice(end, end + 2) || " ",
  };
  Object.assign(state.push("marks", "", 0), { content: marks, meta: isUsable(run) ? run : null });
  return true;
}

/** Returns the tokens with each pair of runs replaced by an opening and a closing token. */
export function pairEmphasis(tokens) {
  // Emphasis cannot cross the edge of a link, so a link's label has open runs of its own.
  const levels = [[]];
  for (const { nesting, type, meta: run } of tokens) {
    if (nesting > 0) levels.push([]);
    else if (nesting < 0) levels.pop();
    else if (type === "marks" && run) {
      Object.assign(run, { closed: [], opened: [] });
      if (canClose(run)) close(run, levels.at(-1));
      if (run.left && canOpen(run)) levels.at(-1).push(run);
      else if (!run.closed.length) dropDoubtful(run, levels.at(-1));
      if (levels.at(-1).length > MAX_OPEN_RUNS) levels.at(-1).shift();
    }
  }
  return tokens.flatMap((token) => {
    if (token.type !== "marks" || !token.meta) return token;
    const { mark, left, closed, opened } = token.meta;
    return [
      ...closed.map((tag) => ({ tag, nesting: -1 })),
      { content: mark.repeat(left), nesting: 0 },
      ...opened.map((tag) => ({ tag, nesting: 1 })),
    ];
  });
}

function close(closer, open) {
  const fits = ({ mark, left }) =>
    mark === closer.mark && (left === closer.left || Math.max(left, closer.left) === BOLD_ITALIC);
  while (closer.left) {
    const at = open.findLastIndex(fits);
    if (at < 0) return;
    const opener = open[at];
    if (isCode(opener, closer)) return void open.splice(at, 1);
    if (opensChinese(opener, closer)) return;
    if (isInsideWord(closer) && !isOneWord(opener, closer)) return;
    const used = Math.min(opener.left, closer.left, 2);
    const tag = closer.mark === "~" ? "del" : used === 2 ? "strong" : "em";
    opener.opened.unshift(tag);
    closer.closed.push(tag);
    opener.left -= used;
    closer.left -= used;
    open.length = opener.left ? at + 1 : at;
  }
}

/** A mark that is no markup, as in "__init__.py", shows that the like one before it was none either. */
function dropDoubtful({ mark, left, isDouble, before, after }, open) {
  const isOperator = (IS_WORD.test(before) && IS_WORD.test(after)) || /^\s\s/.test(before + after);
  const at = open.findLastIndex((opener) => opener.mark === mark && opener.left === left);
  if (!isOperator && !isDouble && at >= 0) open.splice(at, 1);
}

/** A longer run is a blank or a masked number. One in quotes is spoken of, and one in "a/**" is a pattern. */
function isUsable({ mark, left, before, after: [after] }) {
  if (mark === "~" ? left !== 2 : left > BOLD_ITALIC) return false;
  return !(before === after && `"'/`.includes(before));
}

/** "_" is part of a name in any script. The other marks may end before Chinese, which has no other edge. */
const isWordFor = (mark, text) => IS_WORD.test(text) || (mark === "_" && /^\p{L}/u.test(text));

function canOpen({ mark, isDouble, src, start, end, before, after }) {
  if (/^\s/.test(after) || NAME_IN_CODE.test(src.slice(start, end + 40))) return false;
  if (isDouble) {
    const isPower = IS_WORD.test(before) || /[)\]]/.test(before);
    const isPattern = /[/\\]/.test(before) && !IS_WORD.test(after) && !IS_PRICE.test(after);
    return !(isPower || isPattern) || IS_UNSPACED.test(after);
  }
  if (mark === "*" && OPENING_QUOTE.test(after)) return true;
  if (AFTER_A_MEASURE.test(src.slice(Math.max(start - 2, 0), start))) return false;
  // Not even Chinese may come before: "长*宽*高" is a product.
  return BEFORE_A_WORD.test(before) && !CLOSES_OR_JOINS.test(after[0]);
}

function canClose({ mark, isDouble, before, after }) {
  if (/\s/.test(before)) return false;
  if (isDouble) return !(OPENS_OR_JOINS.test(before) && IS_WORD.test(after));
  if (OPERATOR_OR_PATTERN.test(before + after)) return false;
  return !OPENS_OR_JOINS.test(before) && !isWordFor(mark, after) && !EXTENSION_OR_OPERAND.test(after);
}

/** Such a run is a power, as in "x**2", unless it ends the first part of one word, as in "**5**kg". */
const isInsideWord = ({ before, after }) => (IS_WORD.test(before) || before === ")") && IS_WORD.test(after);
const isOneWord = (opener, closer) => /^[\p{L}\p{N}.,]+$/u.test(between(opener, closer));
const between = ({ src, end }, { start }) => (start - end < 100 ? src.slice(end, start) : "");

/** A run between two Chinese letters could open or close. It does not close a "*ptr" some clauses before. */
function opensChinese(opener, closer) {
  const isUnspaced = ({ before, after }) => [before, after].map((side) => UNSPACED_WORD.test(side));
  if (isUnspaced(closer).includes(false) || isUnspaced(opener).includes(true)) return false;
  return !FEW_WORDS.test(between(opener, closer).replace(/(?<=\d),(?=\d)/g, ""));
}

/** Whether a pair is really a name such as "__init__", a quoted pattern such as '_a_', or any depth of folders. */
function isCode(opener, closer) {
  if (!opener.isDouble && opener.before === "'" && closer.after[0] === "'") return true;
  if (closer.mark === "_") return closer.left > 1 && /^\w+$/.test(between(opener, closer));
  return opener.after[0] === "/" && closer.before === "/";
}
