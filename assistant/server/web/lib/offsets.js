// The server counts code points, where JavaScript counts UTF-16 units.

/** Returns a function from the server's offsets into `text` to JavaScript's. */
export function indexer(text) {
  const wide = Array.from(text.matchAll(/[\u{10000}-\u{10ffff}]/gu), (match, before) => match.index - before);
  return (offset) => {
    let [low, high] = [0, wide.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (wide[middle] < offset) low = middle + 1;
      else high = middle;
    }
    return offset + low;
  };
}

/** The text before, within and after a span. */
export function splitAt(text, { start, end }) {
  const [from, to] = [start, end].map(indexer(text));
  return [text.slice(0, from), text.slice(from, to), text.slice(to)];
}
