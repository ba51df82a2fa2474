// The summary tree, which opens level by level down to the original messages.

import { button, cachedRenderer, disclosure, h, syncChildren } from "../lib/dom.js";
import { count, dayRange, number } from "../lib/format.js";
import { orIfNotFound } from "../net/api.js";
import { AS_REMEMBERED, quotation } from "./source.js";

const PAGE = 30;

export class SummaryTree {
  element = h("div.tree");
  #thread;
  #empty = h("p.muted", "Older turns are summarised as the conversation grows. The originals are kept.");
  #nodesFor = cachedRenderer((node) => this.#render(node));

  constructor(thread) {
    this.#thread = thread;
  }

  /** Drops the summaries and the messages that were opened under them. `refresh` shows the tree again. */
  clear() {
    syncChildren(this.element, this.#nodesFor([]));
  }

  async refresh() {
    const { api, route, isEmpty } = this.#thread;
    const none = { summaries: [] };
    const { summaries } = isEmpty ? none : await orIfNotFound(api.get(`${route}/summaries`), none);
    const byParent = Map.groupBy(summaries, (node) => node.parent);
    const under = (parent) =>
      (byParent.get(parent) ?? []).map((node) => ({ ...node, children: under(node.id) }));
    syncChildren(this.element, summaries.length ? this.#nodesFor(under(null)) : [this.#empty]);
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
          : await renderTurns(this.#thread, node.first_turn, node.last_turn),
      ),
    );
  }
}

/** Renders the first page of messages in a range of turns, with a button for the next page. */
export async function renderTurns(thread, firstTurn, lastTurn, after = firstTurn - 1) {
  const { messages } = await thread.api.get(`${thread.route}/messages`, {
    after,
    limit: PAGE,
    ...AS_REMEMBERED,
  });
  const within = messages.filter(
    ({ turn, superseded }) => !superseded && firstTurn <= turn && turn <= lastTurn,
  );
  const more = button(null, "Show more", async () => {
    more.replaceWith(...(await renderTurns(thread, firstTurn, lastTurn, messages.at(-1).seq)));
  });
  const hasMore = messages.length === PAGE && messages.at(-1).turn <= lastTurn;
  return [...within.map((message) => quotation(thread.api, message)), ...(hasMore ? [more] : [])];
}
