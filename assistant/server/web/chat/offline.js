// The sign that the connection is down. A brief drop never shows it.

import { h } from "../lib/dom.js";

export function offlineSign() {
  const element = h("span.tag.warning", { role: "status", hidden: true }, "Reconnecting…");
  return { element, onStatus: (isUp) => (element.hidden = isUp) };
}
