// Finds where a web address ends in running text.

const MAX_CHARS = 2000;
const SCHEME = /(?<![a-z\d])https?:\/\//gi;
const UNSPACED = String.raw`\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{sc=Hangul}\p{sc=Thai}`;
const HOST = String.raw`(?:[[\p{L}\p{M}\d_\-.@]--[${UNSPACED}]]+|\[[\da-f:]+\])(?::\d+)?`;
const PATH = String.raw`[\p{L}\p{M}\p{N}_\-.~:\/?#@!$&+,;=%'\(\)·]*`;
const ADDRESS = new RegExp(String.raw`^(https?://${HOST})([\/?#]${PATH})?`, "iv");
const UNSPACED_AFTER_WORD = new RegExp(String.raw`(?<=[a-z\d,.;:!?\)])[${UNSPACED}]`, "iv");
const CLOSING_PUNCTUATION = ".,;:!?'~·";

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
  const address = withoutClosingMarks(origin + withoutNextWords(path));
  return URL.canParse(address) ? address : null;
}

/**
 * Chinese and Japanese follow an address with no space, and can also be part of it. They belong to it where
 * they start a name, as in "/城市" or "?q=城市", and anywhere in the title of a wiki's page, as in "/wiki/C语言".
 */
function withoutNextWords(path) {
  if (path.startsWith("/wiki/")) return path;
  return path.slice(0, UNSPACED_AFTER_WORD.exec(path)?.index);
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
