// The summary tree, which opens level by level down to the original messages.

import { arrange, button, disclosure, h, keyed } from "../lib/dom.js";
import { count, dayRange, number } from "../lib/format.js";
import { orIfMissing } from "../net/api.js";
import { quotation } from "./source.js";

const PAGE = 30;

export class SummaryTree {
  element = h("div.tree");
  #thread;
  #empty = h("p.muted", "Older turns are summarised as the conversation grows. The originals are kept.");
  #nodesFor = keyed((node) => this.#render(node));

  constructor(thread) {
    this.#thread = thread;
  }

  async refresh() {
    const { api, route, isEmpty } = this.#thread;
    const none = { summaries: [] };
    const { summaries } = isEmpty ? none : await orIfMissing(api.get(`${route}/summaries`), none);
    const byParent = Map.groupBy(summaries, (node) => node.parent);
    const under = (parent) =>
      (byParent.get(parent) ?? []).map((node) => ({ ...node, children: under(node.id) }));
    arrange(this.element, summaries.length ? this.#nodesFor(under(null)) : [this.#empty]);
  }

  #render(node) {
    const turns = [...new Set([node.first_turn, node.last_turn])].map(number).join("–");
    const range = `${dayRange(node.started_at, node.ended_at)} · #${turns}`;
    const text = h(
      "span.clamp",
      { dir: "auto" },
      node.text ?? "Being written again, after something was erased.",
    );
    const gap =
      node.passed_over &&
      h("span.doubt", `The model would not summarise ${count(node.passed_over.length, "message")} here.`);
    return disclosure("details.node", h("span.grow", h("span.muted", range), text, gap), async () =>
      h(
        "div.branch",
        node.children.length
          ? node.children.map((child) => this.#render(child))
          : await originals(this.#thread, node.first_turn, node.last_turn),
      ),
    );
  }
}

/** The messages of a range of turns, a page at a time. */
export async function originals(thread, firstTurn, lastTurn, after = firstTurn - 1) {
  const { messages } = await thread.api.get(`${thread.route}/messages`, { after, limit: PAGE });
  const within = messages.filter(({ turn, superseded }) => !superseded && firstTurn <= turn && turn <= lastTurn);
  const more = button(null, "Show more", async () => {
    more.replaceWith(...(await originals(thread, firstTurn, lastTurn, messages.at(-1).seq)));
  });
  const goesOn = messages.length === PAGE && messages.at(-1).turn <= lastTurn;
  return [...within.map((message) => quotation(thread.api, message)), ...(goesOn ? [more] : [])];
}
