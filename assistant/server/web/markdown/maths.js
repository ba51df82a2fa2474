// A formula, as MathML that is built from Temml's tree. TeX that cannot be shown stays as its source.

import { fill, h } from "../lib/dom.js";
import { lazyLibrary } from "./libraries.js";

const MATHML = "http://www.w3.org/1998/Math/MathML";
const MAX_TEX_CHARS = 4000;
const MAX_ELEMENTS = 1500;
const MAX_DEPTH = 40;
// This also bounds the work of a command that copies its argument and is not listed below.
const MAX_OPEN_BRACES = 10;
const MAX_FORMULAS_IN_BLOCK = 500;
// Temml counts expansions but not their size, so with these a few characters can take any time and memory:
// definitions, internal commands, commands that copy their argument, and a huge number of columns.
const UNBOUNDED = [
  /\\(?:[egx]?def|(?:future)?let|(?:new|renew|provide)command|(?:math)?llap|cancelto)(?![a-z])/i,
  /\\(?:[a-z]*@|equilibrium|bordermatrix)|<=>>|<<=>/i,
  /\\begin(?!\s*\{[a-z*]+\})|align(?:ed)?at\*?\}(?!\s*\{\d\})/i,
];
// The largest length, in em and in points.
const OPTIONS = { throwOnError: true, trust: false, wrap: "tex", maxSize: [10, 100] };

// Only what lays a formula out. Links, ids and positions are left out, and so are colours, which suit one theme.
const words = (text) => new Set(text.split(/\s+/));
const ELEMENTS =
  words(`math menclose mfrac mi mmultiscripts mn mo mover mpadded mphantom mprescripts mroot mrow
  mspace msqrt mstyle msub msubsup msup mtable mtd mtext mtr munder munderover none`);
const ATTRIBUTES =
  words(`accent columnalign depth display displaystyle fence form height largeop linethickness
  lspace mathsize mathvariant maxsize minsize movablelimits notation rspace scriptlevel separator stretchy
  symmetric voffset width`);
const STYLES = /^(?:padding|border(?:Top|Right|Bottom|Left)?$|width$|math-?depth|font-?(?:weight|style))/i;

const withTemml = lazyLibrary(() => import("../vendor/temml/temml.js"));

/** `source` is the formula as it was written, and `tex` the part between its delimiters. */
export function renderFormula(source, { tex, isDisplay }, kept) {
  const selector = isDisplay ? "span.formula.display" : "span.formula";
  if (kept.count >= MAX_FORMULAS_IN_BLOCK) return isDisplay ? h(selector, source) : source;
  return kept.get(source, (signal) => {
    const element = h(selector, { dir: "ltr", "data-source": source }, source);
    if (!hasBoundedCost(tex)) return element;
    withTemml((temml) => fill(element, typeset(temml, tex, isDisplay) ?? source), signal);
    return element;
  });
}

function hasBoundedCost(tex) {
  if (tex.length > MAX_TEX_CHARS || UNBOUNDED.some((pattern) => pattern.test(tex))) return false;
  let open = 0;
  for (const [brace] of tex.replace(/\\[^]/g, "").matchAll(/[{}]/g)) {
    open += brace === "{" ? 1 : -1;
    if (open > MAX_OPEN_BRACES) return false;
  }
  return true;
}

function typeset(temml, tex, displayMode) {
  // TeX would drop the rest of the line as a comment, but a reply that says "50%" means per cent.
  const uncommented = tex.replace(/\\[^]|%/g, (match) => (match === "%" ? "\\%" : match));
  try {
    const math = build(temml.__renderToMathMLTree(uncommented, { ...OPTIONS, displayMode }), 0, {
      elements: 0,
    });
    return math.textContent.trim() ? math : null;
  } catch {
    return null;
  }
}

function build(node, depth, total) {
  if (!node.children) return node.text ?? refuse();
  if (depth > MAX_DEPTH || ++total.elements > MAX_ELEMENTS || node.href !== undefined) refuse();
  if (node.type && !ELEMENTS.has(node.type)) refuse();
  // A node without a type only groups others.
  const element = node.type ? document.createElementNS(MATHML, node.type) : new DocumentFragment();
  element.append(...node.children.map((child) => build(child, depth + 1, total)));
  if (!node.type) return element;
  element.classList.add(...node.classes.filter(Boolean).flatMap(ownClasses));
  for (const [name, value] of Object.entries(node.attributes))
    if (ATTRIBUTES.has(name)) element.setAttribute(name, value);
  for (const [name, value] of Object.entries(node.style)) if (STYLES.test(name)) element.style[name] = value;
  return element;
}

/** Keeps Temml's classes apart from the page's. */
const ownClasses = (names) =>
  names.split(" ").map((name) => (name.startsWith("tml-") ? name : `tml-${name}`));

function refuse() {
  throw new RangeError("This formula is too large, or needs more than MathML.");
}

// A selection that holds a formula is copied with the formula's source, since MathML's text loses its structure.
document.addEventListener("copy", (event) => {
  const selection = getSelection();
  const formulas = [...document.querySelectorAll(".formula:has(math)")].filter((each) =>
    selection.containsNode(each, true),
  );
  if (selection.isCollapsed || !formulas.length) return;
  const range = selection.getRangeAt(0).cloneRange();
  if (formulas[0].contains(range.startContainer)) range.setStartBefore(formulas[0]);
  if (formulas.at(-1).contains(range.endContainer)) range.setEndAfter(formulas.at(-1));
  const copy = h("div.visually-hidden.prose", range.cloneContents());
  for (const formula of copy.querySelectorAll("[data-source]")) fill(formula, formula.dataset.source);
  // Only an element that is laid out gives its text with line breaks.
  document.body.append(copy);
  event.clipboardData.setData("text/plain", copy.innerText);
  copy.remove();
  event.preventDefault();
});
