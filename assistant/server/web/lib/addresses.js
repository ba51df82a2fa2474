// Finds where a web address ends in running text.

import { UNSPACED, UNSPACED_LETTER } from "./scripts.js";

const MAX_CHARS = 2000;
const SCHEME = /(?<![a-z\d])https?:\/\//gi;
const HOST = String.raw`(?:[[\p{L}\p{M}\d_\-.@]--${UNSPACED}]+|\[[\da-f:]+\])(?::\d+)?`;
const PATH = String.raw`[\p{L}\p{M}\p{N}_\-.~:\/?#@!$&+,;=%'\(\)·・]*`;
const ADDRESS = new RegExp(String.raw`^(https?://${HOST})([\/?#]${PATH})?`, "iv");
const UNSPACED_AFTER_WORD = new RegExp(String.raw`(?<=^/|[a-z\d,.;:!?\)])${UNSPACED}`, "giv");
const UNSPACED_NAME = new RegExp(String.raw`^${UNSPACED}+(?:\.[a-z]{2,4}\b|/)`, "v");
const UNSPACED_WIKI = /^https?:\/\/(?:zh|ja|ko|th)[.\-][^/]+\/wiki\//;
const NEXT_ADDRESS = new RegExp(`${UNSPACED}https?://`, "v");
const CLOSING_PUNCTUATION = ".,;:!?'~·・";

/** Yields a `{ start, address }` for each address that starts before `end`. */
export function* findAddresses(text, end) {
  let done = 0;
  for (const { index: start } of text.slice(0, end).matchAll(SCHEME)) {
    const address = start >= done && addressAt(text, start);
    if (!address) continue;
    done = start + address.length;
    yield { start, address };
  }
}

/** Returns the address that starts at an offset of the text, or null. */
export function addressAt(text, start) {
  const [whole, origin, path = ""] = ADDRESS.exec(text.slice(start, start + MAX_CHARS + 1)) ?? [];
  if (!whole || whole.length > MAX_CHARS) return null;
  const address = withoutClosingMarks(origin + path.slice(0, pathLength(origin, path)));
  return URL.canParse(address) ? address : null;
}

/**
 * Returns how much of `path` is the address's own. Chinese and Japanese follow an address with no space, and
 * can also be part of it. They belong to it where they start a name ("/item/北京", "?q=北京"), where they end one
 * that the address goes on from ("/2024年报.pdf"), and anywhere in a title of a wiki in such a language.
 */
function pathLength(origin, written) {
  const path = written.slice(0, NEXT_ADDRESS.exec(written)?.index);
  // An address that was percent-encoded has no such letters of its own.
  if (/%[89a-f][\da-f]/i.test(path)) return UNSPACED_LETTER.exec(path)?.index ?? path.length;
  if (UNSPACED_WIKI.test(origin + path)) return path.length;
  for (const { index } of path.matchAll(UNSPACED_AFTER_WORD)) {
    if (!UNSPACED_NAME.test(path.slice(index))) return index;
  }
  return path.length;
}

/** Leaves out the sentence's own punctuation: a bracket that the address did not open, and a last full stop. */
function withoutClosingMarks(address) {
  let [end, depth] = [0, 0];
  for (; end < address.length; end++) {
    if (address[end] === "(") depth++;
    else if (address[end] === ")" && --depth < 0) break;
  }
  while (CLOSING_PUNCTUATION.includes(address[end - 1])) end--;
  return address.slice(0, end);
}
