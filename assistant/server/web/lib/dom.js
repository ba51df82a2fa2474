// Building elements. Strings only ever become text nodes, so no text can turn into markup.

import { copyText } from "./clipboard.js";
import { icon } from "./icons.js";

/** Creates an element: `h("a.link", { href, onclick }, "text", [more])`. The attributes are optional. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(" ");
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  // Children are added first: with `dir="auto"` set, Chromium would scan them all again for each new one.
  append(element, children);
  for (const [name, value] of Object.entries(attributes)) {
    if (value == null || value === false) continue;
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(element.style, value);
    else element.setAttribute(name, value === true ? "" : value);
  }
  return element;
}

/** Replaces an element's children. As in `h`, lists are flattened and falsy children left out. */
export function fill(element, ...children) {
  element.replaceChildren();
  return append(element, children);
}

/**
 * Makes `nodes` the children of `parent` without touching those in place, so that a selection stays.
 * The focus passes from a child that is replaced to the one with the same `data-id`.
 */
export function syncChildren(parent, nodes) {
  const focused = [...parent.children].find((child) => child.contains(document.activeElement));
  const wanted = new Set(nodes);
  for (const child of [...parent.children]) if (!wanted.has(child)) child.remove();
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
  if (!focused?.dataset.id || parent.contains(document.activeElement)) return;
  const replacement = nodes.find((node) => node.dataset.id === focused.dataset.id);
  (replacement?.querySelector("a, summary, button") ?? replacement)?.focus();
}

/** Returns `nodesFor(items)`, which renders an item again only when its `version` has changed. */
export function cachedRenderer(render, version = JSON.stringify) {
  let known = new Map();
  return (items) => {
    const versions = items.map((item) => version(item));
    known = new Map(versions.map((each, at) => [each, known.get(each) ?? render(items[at])]));
    return [...known.values()];
  };
}

export function button(iconName, label, onclick) {
  return h("button", { type: "button", onclick }, iconName && icon(iconName), h("span", label));
}

export function iconButton(iconName, label, onclick) {
  return h("button.icon", { type: "button", title: label, "aria-label": label, onclick }, icon(iconName));
}

export const inNewTab = (href) => ({ href, target: "_blank", rel: "noopener noreferrer" });
export const isWebAddress = (href) => /^https?:\/\//i.test(href);
export const isLinkable = (href) => /^(https?:\/\/|mailto:)/i.test(href) && URL.canParse(href);

/** Creates a link that opens in a new tab. Any address but a web or mail address gives just the label. */
export function externalLink(href, label, description) {
  if (!isLinkable(href)) return label;
  // The tooltip has the host in ASCII, because a name in another script can look like a well-known one.
  const title = [description, new URL(href).href].filter(Boolean).join("\n");
  return h("a", { ...inNewTab(href), title }, label);
}

/** Creates an icon that opens a web address in a new tab. Any other kind of address gives null. */
export function iconLink(label, href) {
  if (!isWebAddress(href)) return null;
  return h("a.icon", { ...inNewTab(href), title: href, "aria-label": label }, icon("link"));
}

/** Creates a `details` element. `makeBody` may be async, and runs when the element is first opened. */
export function disclosure(selector, summary, makeBody) {
  const head = h("summary", icon("chevron"), summary);
  const element = h(selector, head);
  element.addEventListener("toggle", async () => {
    if (!element.open || element.lastChild !== head) return;
    const body = await makeBody();
    if (element.lastChild === head) append(element, [body]);
  });
  return element;
}

export function copyButton(label, text) {
  const element = iconButton("copy", label, async () => {
    const isCopied = await copyText(text);
    fill(element, icon(isCopied ? "check" : "alert"));
    element.title = isCopied ? label : "The browser did not allow it. Select the text to copy it.";
    setTimeout(() => fill(element, icon("copy")), 1500);
  });
  return element;
}

function append(element, children) {
  for (const child of children.flat(Infinity)) if (child) element.append(child);
  return element;
}
