// Backslashes.
//
// CommonMark drops one before any punctuation, which ruins paths, patterns and TeX. Here a backslash is an
// escape only before what could be markup in that place, and never in a word that has other backslashes.

const ALWAYS_MARKUP = "*_`~[]|$<>#";
const MARKUP_AT_LINE_START = /(?<=(?:^|\n) {0,8})\\[-+]|(?<=(?:^|\n) {0,8}\d{1,9})\\[.)]/y;
// Chinese has no spaces, so its punctuation ends a word too.
const WORD = /[^\s，。；：、！？]+/g;
const ROOT_OF_PATH = /(?:(?<![\p{L}\d])[a-z]:|^\W{0,3}[.~%]|%\w{1,40}%)\\/iu;
// "C:\Program Files (x86)\_old" is three words.
const MAX_WORDS_IN_NAME = 3;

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
  let wordsSincePath = Infinity;
  for (const { 0: word, index } of text.matchAll(WORD)) {
    wordsSincePath++;
    if (!word.includes("\\")) continue;
    const offsets = Array.from(word.matchAll(/\\/g), (match) => index + match.index);
    const goesOn = wordsSincePath <= MAX_WORDS_IN_NAME && word[0] !== "\\" && text[index - 1] === " ";
    if (ROOT_OF_PATH.test(word) || word.includes("\\\\") || goesOn) wordsSincePath = 0;
    else if (offsets.every((at) => hidesMarkup(text, at))) for (const at of offsets) escapes.add(at);
  }
  return escapes;
}

function hidesMarkup(text, at) {
  // These belong to a formula that is unfinished, or too plain to be taken for one.
  if (/^\[\s/.test(text.slice(at + 1, at + 3)) || /^\s\\\]/.test(text.slice(at - 1, at + 2))) return false;
  MARKUP_AT_LINE_START.lastIndex = at;
  return ALWAYS_MARKUP.includes(text[at + 1]) || MARKUP_AT_LINE_START.test(text);
}
