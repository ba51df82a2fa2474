// Bounds how much of a text is read as Markdown, so that no reply can hold up the page.

const MAX_CHARS = 200_000;
const MAX_PARTS = 10_000;
const RIGHT_TO_LEFT = String.raw`[\u0590-\u08ff\u200f\u202b\u202e\u2067\ufb1d-\ufdff\ufe70-\ufefc]+`;
// What can make an element, and each change of direction, whose layout takes quadratic time.
const PART = new RegExp(
  String.raw`[\n\r|\x60$[<>]|[*~]+|\b_|\\[([]|://|(?:[-+]|\d[.)])[ \t]|${RIGHT_TO_LEFT}(?: ${RIGHT_TO_LEFT})*`,
  "g",
);

/** Returns the length of the start of `text` that may be drawn. If that is not all, it ends with a line. */
export function drawableLength(text) {
  let [end, parts] = [MAX_CHARS, 0];
  for (const { index } of text.slice(0, MAX_CHARS).matchAll(PART)) {
    if (++parts <= MAX_PARTS) continue;
    end = index;
    break;
  }
  return end >= text.length ? text.length : text.lastIndexOf("\n", end) + 1;
}
