// The reply in progress.

import { h } from "../lib/dom.js";
import { number } from "../lib/format.js";
import { MarkdownView } from "../markdown/view.js";

/** Shows the reply in progress: its text so far, and the tool or step that is running. */
export class DraftView {
  #text = new MarkdownView();
  #label = h("span");
  #progress = h("progress", { "aria-label": "Progress" });
  #status = h("div.working", h("span.pulse"), this.#label, this.#progress);
  element = h(
    "article.message.assistant.draft",
    { "aria-label": "Assistant", "aria-busy": "true" },
    this.#text.element,
    this.#status,
  );

  show(draft) {
    const { text = "", activity } = draft ?? {};
    this.#text.show(text);
    this.#label.textContent = activity ? activityLabel(activity) : text ? "" : "Thinking";
    this.#progress.hidden = !(activity?.total > 1);
    if (!this.#progress.hidden) this.#progress.value = activity.done / activity.total;
  }
}

function activityLabel({ label, done, total }) {
  return total > 1 ? `${label} · ${number(done)} of ${number(total)}` : label;
}
