// The cited words of a source, for a reader who cannot open its document.

import { openSheet } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";

export function showPassage({ title, filename, section, quote }) {
  const body = [section && h("h3", section), h("p.plain", { dir: "auto" }, quote)];
  openSheet("excerpt", title || filename, h("div.sheet-body", body));
}
