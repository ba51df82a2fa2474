// Shows a text exactly as it was typed, with its web addresses as links.

import { findAddresses } from "./addresses.js";
import { button, externalLink, fill, h } from "./dom.js";
import { count } from "./format.js";

const SHOWN_CHARS = 1500;
// Finding addresses in megabytes of them would hold up the page.
const LINKED_CHARS = 100_000;

/** Renders plain text. A long text is cut short, with a button that shows the rest. */
export function plainText(text) {
  const element = h("div.plain", { dir: "auto" }, withLinks(text, SHOWN_CHARS));
  if (text.length > SHOWN_CHARS) {
    const showAll = () => fill(element, withLinks(text, text.length));
    element.append("…", button(null, `Show all ${count(text.length, "character")}`, showAll));
  }
  return element;
}

/** Returns the nodes for the first `length` characters. A link that is cut short keeps its whole address. */
function withLinks(text, length) {
  const nodes = [];
  let done = 0;
  for (const { start, address } of findAddresses(text, Math.min(length, LINKED_CHARS))) {
    nodes.push(text.slice(done, start), externalLink(address, address.slice(0, length - start)));
    done = start + address.length;
  }
  return [...nodes, text.slice(done, length)];
}
