// Markdown within a block, in one pass. HTML stays text, and an image becomes a link that nothing fetches.

import { h } from "../lib/dom.js";

const MAX_OPEN_MARKS = 16;
const SAFE_LINK = /^(https?:\/\/|mailto:)/i;
const WORD = /[\p{L}\p{N}]/u;
const TOKEN = new RegExp(
  [
    /\\(?<escaped>[!-/:-@[-`{-~])/,
    /(?<ticks>`+)/,
    /(?<image>!)?\[(?<label>[^[\]\n]*)\]\((?<target>(?:[^\s()]|\([^\s()]*\)){1,2000})(?: "[^"\n]{0,200}")?\)/,
    /\[(?<cited>\d{1,5}(?: ?[,，] ?\d{1,5}){0,20})\]/,
    /(?<address>https?:\/\/(?:[\w\-.~:/?#@!$&+,;=%]|\([\w\-.%]*\)){0,2000}(?:[\w/#=&%-]|\([\w\-.%]*\)))/,
    /(?<mark>\*+|_+|~~)/,
    /(?<lineBreak>\n|<br ?\/?>)/,
  ]
    .map((part) => part.source)
    .join("|"),
  "g",
);

/** `cite(number)` gives the node for a mark such as "[2]", or nothing if there is no such source. */
export function renderInline(text, cite) {
  const tokens = new RegExp(TOKEN);
  const closingTicks = tickFinder(text);
  const nodes = [];
  const open = [];
  let at = 0;
  for (let match; (match = tokens.exec(text)); at = tokens.lastIndex) {
    if (match.index > at) nodes.push(text.slice(at, match.index));
    const { ticks, mark } = match.groups;
    const closing = ticks && closingTicks(ticks, tokens.lastIndex);
    if (closing) {
      nodes.push(h("code", text.slice(tokens.lastIndex, closing)));
      tokens.lastIndex = closing + ticks.length;
    } else if (mark) {
      emphasise(nodes, open, mark, text[match.index - 1] ?? " ", text[tokens.lastIndex] ?? " ");
    } else {
      nodes.push(renderToken(match, cite));
    }
  }
  nodes.push(text.slice(at));
  return nodes;
}

function renderToken({ 0: whole, groups }, cite) {
  const { escaped, image, label, target, cited, address, lineBreak } = groups;
  if (lineBreak) return h("br");
  if (address) return link(address, address);
  if (image) return link(target, `Image: ${label || target}`);
  // A label's own addresses stay text, as a link cannot hold another.
  if (target) return link(target, !label || label.includes("://") ? label || target : renderInline(label));
  const citations = cited?.match(/\d+/g).map((number) => cite?.(Number(number)));
  return citations?.every(Boolean) ? citations : (escaped ?? whole);
}

function link(href, content) {
  if (!SAFE_LINK.test(href)) return content;
  return h("a", { href, title: href, target: "_blank", rel: "noopener noreferrer" }, content);
}

/** Finds the next run of as many backticks. Asked at rising offsets, it passes each run once. */
function tickFinder(text) {
  const runs = new Map();
  for (const run of [...text.matchAll(/`+/g)].reverse()) {
    if (!runs.has(run[0])) runs.set(run[0], []);
    runs.get(run[0]).push(run.index);
  }
  return (ticks, from) => {
    const later = runs.get(ticks) ?? [];
    while (later.at(-1) < from) later.pop();
    return later.at(-1);
  };
}

/** Closes what `mark` can close, and leaves the rest of it in `nodes` as text that may yet open. */
function emphasise(nodes, open, mark, before, after) {
  const isBoundary = (neighbour) => mark[0] !== "_" || !WORD.test(neighbour);
  const canOpen = after.trim() && isBoundary(before);
  const canClose = before.trim() && isBoundary(after);
  // Between two words it could do either, so it closes only its own kind.
  const matches = (at) => nodes[at][0] === mark[0] && (!canOpen || nodes[at].length + mark.length !== 3);
  for (let depth; mark && canClose && (depth = open.findLastIndex(matches)) >= 0;) {
    const at = open[depth];
    const used = Math.min(mark.length, nodes[at].length, 2);
    const tag = mark[0] === "~" ? "del" : used === 2 ? "strong" : "em";
    nodes.push(h(tag, nodes.splice(at + 1)));
    nodes[at] = nodes[at].slice(used);
    open.length = nodes[at] ? depth + 1 : depth;
    mark = mark.slice(used);
  }
  if (mark && mark.length <= 3 && canOpen && open.length < MAX_OPEN_MARKS) open.push(nodes.length);
  nodes.push(mark);
}
