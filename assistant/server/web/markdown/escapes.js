// Backslashes.
//
// CommonMark drops one before any punctuation, which ruins paths, patterns and TeX. Here a backslash is an
// escape only in the shapes below, which none of those has. Anywhere else it is text.

const ESCAPED = [
  // What would start a block: "\* note", "\#1", "1\. a".
  String.raw`(?<=^ {0,8})\\(?:[\-+*>](?= )|#)`,
  String.raw`(?<=^ {0,8}\d{1,9})\\[.\)](?= |$)`,
  // A price, and a product of numbers: "\$5", "2\*3".
  String.raw`\\\$(?=\d)`,
  String.raw`(?<=\d)\\\*(?=\d)`,
  // Words between a pair of marks: "\*a\*", "\_\_init\_\_", "\[2\]".
  String.raw`(?<![\p{L}\p{N}\\:.\)])((?:\\[*_~\x60$]){1,3})[\p{L}\p{N}][\p{L}\p{N} ]{0,80}\1(?![\p{L}\p{N}])`,
  String.raw`\\\[[\p{L}\p{N}][\p{L}\p{N} ,，]{0,80}\\?\]`,
];
const ANY_ESCAPED = new RegExp(ESCAPED.join("|"), "gmv");

/** An inline rule for a backslash. */
export function escapeRule(state, isLookahead) {
  const { src, pos } = state;
  if (src[pos] !== "\\") return false;
  const next = pos + 1 < state.posMax ? src[pos + 1] : "";
  const isEscape = next && (state.escapes ??= findEscapes(src)).has(pos);
  // The "*" of "C:\*" is no emphasis, but the "**" of "**C:\**" is.
  const takesNext = isEscape || (/[\\*_$]/.test(next) && !src.startsWith("**", pos + 1));
  if (!isLookahead) state.pending += (isEscape ? "" : "\\") + (takesNext ? next : "");
  state.pos += takesNext ? 2 : 1;
  return true;
}

/** Returns the offsets of the backslashes that are escapes. */
function findEscapes(text) {
  const escapes = new Set();
  for (const { 0: shape, index } of text.matchAll(ANY_ESCAPED)) {
    for (const backslash of shape.matchAll(/\\/g)) escapes.add(index + backslash.index);
  }
  return escapes;
}
