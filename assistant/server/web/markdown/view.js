// Markdown as DOM nodes. While a text grows, only its last blocks are read and drawn again.

import { copyButton, h } from "../lib/dom.js";
import { parseBlocks } from "./blocks.js";
import { renderInline } from "./inline.js";

// A new line can still join the block before the last: "2" after a list may become "2. ".
const UNSETTLED_BLOCKS = 2;

export class MarkdownView {
  element = h("div.prose");
  #cite;
  #settled = "";
  #unsettled = [];

  constructor(cite) {
    this.#cite = cite;
  }

  show(text) {
    if (!text.startsWith(this.#settled)) {
      this.element.replaceChildren();
      this.#settled = "";
      this.#unsettled = [];
    }
    const lines = text.slice(this.#settled.length).split("\n");
    const blocks = parseBlocks(lines.map((line) => line.replace(/\r$/, "")));
    const drawn = blocks.map((block, at) => this.#draw(block, this.#unsettled[at]));
    for (const { node } of this.#unsettled.slice(blocks.length)) node.remove();
    this.#unsettled = drawn.slice(-UNSETTLED_BLOCKS);
    if (blocks.length > UNSETTLED_BLOCKS) {
      this.#settled += `${lines.slice(0, blocks.at(-UNSETTLED_BLOCKS).line).join("\n")}\n`;
    }
    return this.element;
  }

  #draw({ line, ...block }, before) {
    const source = JSON.stringify(block);
    if (before?.source === source) return before;
    const node = renderBlock(block, this.#cite);
    if (before) before.node.replaceWith(node);
    else this.element.append(node);
    return { source, node };
  }
}

export const markdown = (text, cite) => new MarkdownView(cite).show(text);

function renderBlock(block, cite) {
  const inline = (text) => renderInline(text, cite);
  const nested = (blocks) => blocks.map((inner) => renderBlock(inner, cite));
  switch (block.type) {
    case "paragraph":
      return h("p", { dir: "auto" }, inline(block.text));
    case "heading":
      // The page's own headings stand above these.
      return h(`h${Math.min(block.level + 2, 6)}`, { dir: "auto" }, inline(block.text));
    case "rule":
      return h("hr");
    case "quote":
      return h("blockquote", nested(block.blocks));
    case "list": {
      const items = block.items.map((item) => h("li", nested(item)));
      return h(block.first === null ? "ul" : "ol", { start: block.first, dir: "auto" }, items);
    }
    case "code": {
      const caption = h(
        "figcaption",
        h("span.clip", block.language),
        copyButton("Copy the code", block.text),
      );
      return h("figure", caption, h("pre", h("code", block.text)));
    }
    case "table": {
      const cell = (tag) => (text, at) =>
        h(tag, { style: { textAlign: block.alignments[at] ?? "" } }, inline(text));
      const rows = block.rows.map((row) => h("tr", row.map(cell("td"))));
      return h("div.table", h("table", h("thead", h("tr", block.head.map(cell("th")))), h("tbody", rows)));
    }
  }
}
