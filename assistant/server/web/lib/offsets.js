// Converts text offsets: the server counts code points, and JavaScript counts UTF-16 units.

/** Returns a function from the server's offsets into `text` to JavaScript's. */
export function offsetConverter(text) {
  const pairOffsets = Array.from(
    text.matchAll(/[\u{10000}-\u{10ffff}]/gu),
    (match, before) => match.index - before,
  );
  return (offset) => {
    let [low, high] = [0, pairOffsets.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (pairOffsets[middle] < offset) low = middle + 1;
      else high = middle;
    }
    return offset + low;
  };
}

/** Splits a text into the parts before, within and after a span of the server's offsets. */
export function splitAt(text, { start, end }) {
  const [from, to] = [start, end].map(offsetConverter(text));
  return [text.slice(0, from), text.slice(from, to), text.slice(to)];
}
