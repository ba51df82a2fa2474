// The earlier turns that were brought back for one reply.

import { button, fill, h } from "../lib/dom.js";
import { splitAt } from "../lib/offsets.js";
import { inBackground } from "../lib/schedule.js";
import { attribution, fetchSource, forgottenNote, openSource } from "./source.js";

const SHOWN = 3;

export function recalledTurns(api, reply) {
  const sources = reply?.sources?.filter(({ kind }) => kind === "message") ?? [];
  if (!sources.length) {
    return h(
      "p.muted",
      reply ? "No earlier turn was needed." : "Earlier turns come back here when they matter.",
    );
  }
  const list = h(
    "ul.items",
    sources.slice(0, SHOWN).map((source) => passage(api, source)),
  );
  const more = button(null, `Show ${sources.length - SHOWN} more`, () => {
    list.append(...sources.slice(SHOWN).map((source) => passage(api, source)));
    more.remove();
  });
  return [list, sources.length > SHOWN && more];
}

/** Renders a recalled passage. Its text is fetched: replies keep no copy that would outlive a deletion. */
function passage(api, source) {
  const entry = h("button.quotation", { onclick: () => openSource(api, source) }, "…");
  inBackground(async () => {
    const message = await fetchSource(api, source);
    if (!message) return entry.replaceWith(h("p.muted", "A message that has since been deleted."));
    const [, text] = splitAt(message.text, source);
    fill(
      entry,
      attribution(api, message),
      forgottenNote(message, text) || h("span.clamp", { dir: "auto" }, text),
    );
  });
  return h("li", entry);
}
