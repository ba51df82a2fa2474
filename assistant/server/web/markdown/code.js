// A block of code, coloured from the tokens of highlight.js. Its HTML is never used.

import { copyButton, fill, h } from "../lib/dom.js";
import { lazyLibrary } from "./libraries.js";

// Some of the library's patterns take quadratic time, and a match cannot be interrupted.
const PIECE_CHARS = 3000;
const MAX_COLOURED_CHARS = 60_000;
const PLAIN = ["", "text", "txt", "plaintext"];

const withHighlighter = lazyLibrary(() => import("../vendor/highlight.js/highlight.min.js"));

/** `info` is what follows the opening fence, and starts with the language. */
export function renderCode(info, code, kept) {
  const language = /^[\w+#-]*/.exec(info)[0].toLowerCase();
  const colour = (piece) => kept.get(`${language}\n${piece}`, (signal) => coloured(piece, language, signal));
  const colourable = PLAIN.includes(language) ? "" : code.slice(0, MAX_COLOURED_CHARS);
  const caption = h("figcaption", h("span.clip", info), copyButton("Copy the code", code));
  return h(
    "figure",
    caption,
    h("pre", h("code", piecesOf(colourable).map(colour), code.slice(colourable.length))),
  );
}

function coloured(piece, language, signal) {
  const element = h("span", piece);
  withHighlighter((highlighter) => {
    if (!highlighter.getLanguage(language)) return;
    const { root } = highlighter.highlight(piece, { language, ignoreIllegals: true })._emitter;
    const nodes = h("span", renderToken(root));
    // A grammar that fails gives the tokens up to there.
    if (nodes.textContent === piece) fill(element, [...nodes.childNodes]);
  }, signal);
  return element;
}

function renderToken(token) {
  if (typeof token === "string") return token;
  const children = token.children.map(renderToken);
  return token.scope ? h("span", { "data-token": token.scope.split(".")[0] }, children) : children;
}

/** Splits code into pieces that are coloured one by one. A piece stays the same when the code grows. */
function piecesOf(code) {
  const pieces = [];
  for (let start = 0; start < code.length; start += pieces.at(-1).length) {
    const most = code.slice(start, start + PIECE_CHARS);
    pieces.push(start + PIECE_CHARS < code.length ? most.slice(0, bestCut(most)) : most);
  }
  return pieces;
}

/** Returns the start of the line that is least likely inside a string or a comment: little indented, after a gap. */
function bestCut(text) {
  let best = { at: text.length, depth: Infinity };
  for (const { index, 1: indent } of text.matchAll(/\n(?=([ \t]*)\S)/g)) {
    const depth = indent.length + (text[index - 1] === "\n" ? 0 : PIECE_CHARS);
    if (index > PIECE_CHARS / 4 && depth <= best.depth) best = { at: index + 1, depth };
  }
  return best.at;
}
