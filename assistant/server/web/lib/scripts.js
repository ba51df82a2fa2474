// Writing systems.

/**
 * A character class, for a pattern with the flag "v", of the scripts that put no space between a word and
 * what follows it. Korean has spaces, but joins its particles to the word before.
 */
export const UNSPACED = String.raw`[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{sc=Hangul}\p{sc=Thai}]`;
export const UNSPACED_LETTER = new RegExp(UNSPACED, "v");
