// A collapsible section of a side panel.

import { h } from "../lib/dom.js";
import { icon } from "../lib/icons.js";

export function section(title, body, note) {
  const head = h("summary", h("h3", title), h("span.grow.muted", note), icon("chevron"));
  return h("details.section", { open: true, "aria-label": title }, head, body);
}
