// Finds TeX formulas. Their delimiters also serve prices, shell variables and escapes, which stay text.

import { UNSPACED_LETTER } from "../lib/scripts.js";

// No formula holds its own opening delimiter, so a flood of those takes linear time.
const FORMS = [
  {
    pattern: /(?<!\$)\$\$(?!\$)((?:[^\\$`]|\\[^]|\$(?!\$))+)\$\$(?!\$)/y,
    isDisplay: true,
    accepts: (tex) => !isProse(tex),
  },
  {
    pattern: /(?<![a-z\d$])\$((?:[^\\$`"\n]|\\.)+)\$(?:(?=th\b)|(?![\w({@$]))/iy,
    isDisplay: false,
    accepts: isBetweenDollars,
  },
  {
    // After "s/" or "^", or before a "\1", it is a group in a pattern: "s/\(a\)/\1/".
    pattern: /(?<!s\/|[\^*]|\\\))\\\(((?:[^\\`]|\\[^()])+)\\\)(?!\/?\\[\d(])/y,
    isDisplay: false,
    accepts: (tex) => !isProse(tex),
  },
  { pattern: /\\\[((?:[^\\`]|\\[^[\]])+)\\\]/y, isDisplay: true, accepts: isBetweenBrackets },
];
const COMMAND_OR_POWER = /\\[a-z]|\^/i;
const CLASS_IN_PATTERN = /(?<!\\)\\[dsw](?![a-zA-Z])/;
const OPERATOR = /[\\^_=+<>]/;
// No formula ends as these do: "$HOME/", "$5-", "$5 or 6", "$5. US".
const BEFORE_ANOTHER_DOLLAR = /(?<![\\^_])[-/:=,;(]$|\s[a-z]{2,20} [\d.,]{1,20}$|\d\. [a-z]{1,2}$/i;
const OPENING_LINE = /^(?:\$\$|\\\[)(?=\s*$|.*[\\^=])/;
const CLOSERS = { $$: "$$", "\\[": "\\]" };

/** An inline rule that makes a token of a formula. Its `content` is the source, with the delimiters. */
export function formulaRule(state, isLookahead) {
  if (!"$\\".includes(state.src[state.pos])) return false;
  for (const { pattern, isDisplay, accepts } of FORMS) {
    pattern.lastIndex = state.pos;
    const [source, tex] = pattern.exec(state.src) ?? [];
    if (!source || pattern.lastIndex > state.posMax || !accepts(tex)) continue;
    if (!isLookahead)
      Object.assign(state.push("formula", "", 0), { content: source, meta: { tex, isDisplay } });
    state.pos += source.length;
    return true;
  }
  return false;
}

/**
 * A block rule that keeps the lines of a displayed formula in one paragraph, where "+ b" would start a list.
 * As in TeX, an empty line ends it.
 */
export function formulaLinesRule(state, startLine, endLine, isLookahead) {
  const lineAt = (line) => state.src.slice(state.bMarks[line] + state.tShift[line], state.eMarks[line]);
  if (state.sCount[startLine] - state.blkIndent >= 4) return false;
  const closer = CLOSERS[OPENING_LINE.exec(lineAt(startLine))?.[0]];
  if (!closer || lineAt(startLine).includes(closer, 2)) return false;
  // In a paragraph, "$$" alone may be the end of a formula that began within a line.
  if (isLookahead) return closer !== "$$" || lineAt(startLine - 1).split("$$").length % 2 === 1;
  let end = startLine + 1;
  while (end < endLine && !state.isEmpty(end) && !lineAt(end++).includes(closer));
  state.push("paragraph_open", "p", 1).map = [startLine, end];
  state.push("inline", "", 0).content = state.getLines(startLine, end, state.blkIndent, false).trim();
  state.push("paragraph_close", "p", -1);
  state.line = end;
  return true;
}

/** Whether the text between two delimiters is words, a pattern or mere punctuation, rather than maths. */
function isProse(tex) {
  if (CLASS_IN_PATTERN.test(tex)) return true;
  if (COMMAND_OR_POWER.test(tex)) return false;
  if (!/[\p{L}\p{N}\\]/u.test(tex)) return true;
  return !OPERATOR.test(tex) && (UNSPACED_LETTER.test(tex) || /\s\p{L}{2}|\p{L}{2}\s/u.test(tex.trim()));
}

/** "$5 and $10" has a space on one side only. */
function isBetweenDollars(tex) {
  const [startsSpaced, endsSpaced] = [/^\s/.test(tex), /\s$/.test(tex)];
  if (startsSpaced !== endsSpaced || isProse(tex) || BEFORE_ANOTHER_DOLLAR.test(tex)) return false;
  return !startsSpaced || COMMAND_OR_POWER.test(tex) || /^ [a-z](?: $|[_(]| [=+<>-] )/i.test(tex);
}

/** "\[2\]" and "\[optional\]" are escaped brackets. */
function isBetweenBrackets(tex) {
  // Such is the start of a class in a pattern: "\[[^\]]+\]".
  if (tex.startsWith("[^")) return false;
  return !isProse(tex) && (/[\\^=+<>]/.test(tex) || /^\s/.test(tex));
}
