// The "Reconnecting" label. It is not shown when the connection comes back at once.

import { h } from "../lib/dom.js";

export function offlineLabel() {
  const element = h("span.tag.warning", { role: "status", hidden: true }, "Reconnecting…");
  return { element, onStatus: (isUp) => (element.hidden = isUp) };
}
