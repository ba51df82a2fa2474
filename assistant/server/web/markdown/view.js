// Shows a Markdown text. While the text grows, only its last blocks are parsed and drawn again.

import { h } from "../lib/dom.js";
import { plainText } from "../lib/plain-text.js";
import { drawableLength } from "./bound.js";
import { KeptNodes } from "./kept-nodes.js";
import { parseBlocks } from "./parser.js";
import { renderTokens } from "./render.js";

// More text can still change the block before the last: "2" after a list may become "2. ".
const UNFINISHED_BLOCKS = 2;
const AFTER_LINE_END = /(?<=\n|\r(?!\n))/;

export class MarkdownView {
  element = h("div.prose");
  #renderCitation;
  /** The start of the text, whose blocks can no longer change. */
  #finishedText = "";
  /** A `{ signature, node, kept }` for each block after that. */
  #unfinished = [];
  /** The node for the text beyond the bound, if there is any. */
  #excess = null;

  /** `renderCitation` is optional, and goes to `renderTokens`. */
  constructor(renderCitation) {
    this.#renderCitation = renderCitation;
  }

  /** Takes the whole text so far, and returns the element. */
  show(text) {
    const length = drawableLength(text);
    this.#excess?.remove();
    this.#showBlocks(text.slice(0, length));
    this.#excess = length < text.length ? this.element.appendChild(plainText(text.slice(length))) : null;
    return this.element;
  }

  #showBlocks(text) {
    if (!text.startsWith(this.#finishedText)) {
      this.element.replaceChildren();
      this.#finishedText = "";
      this.#unfinished = [];
    }
    const rest = text.slice(this.#finishedText.length);
    const blocks = groupByBlock(parseBlocks(rest));
    const drawn = blocks.map((tokens, at) => this.#draw(tokens, this.#unfinished[at]));
    for (const { node } of this.#unfinished.slice(blocks.length)) node.remove();
    this.#unfinished = drawn.slice(-UNFINISHED_BLOCKS);
    if (blocks.length > UNFINISHED_BLOCKS) {
      const [firstLine] = blocks.at(-UNFINISHED_BLOCKS)[0].map;
      this.#finishedText += rest.split(AFTER_LINE_END, firstLine).join("");
    }
  }

  /** Draws a block in place of the `previous` one. An unchanged block keeps its node, and any selection. */
  #draw(tokens, previous) {
    const signature = JSON.stringify(
      tokens.map(({ tag, attrs, info, content }) => [tag, attrs, info, content]),
    );
    if (previous?.signature === signature) return previous;
    const kept = previous?.kept ?? new KeptNodes();
    const [node] = renderTokens(tokens, this.#renderCitation, kept);
    kept.dropUnused();
    if (previous) previous.node.replaceWith(node);
    else this.element.append(node);
    return { signature, node, kept };
  }
}

export const renderMarkdown = (text, renderCitation) => new MarkdownView(renderCitation).show(text);

/** Splits tokens into one list for each top-level block. */
function groupByBlock(tokens) {
  const blocks = [];
  for (const token of tokens) {
    if (token.level === 0 && token.nesting >= 0) blocks.push([]);
    blocks.at(-1).push(token);
  }
  return blocks;
}
