// The search box in the sidebar, and the titles and messages that it finds.

import { button, cachedRenderer, h, syncChildren } from "../lib/dom.js";
import { ago, count } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { offsetConverter } from "../lib/offsets.js";
import { ApiError } from "../net/api.js";
import { Listing } from "../net/listing.js";
import { linkTo } from "../net/session.js";

const PAGE = 20;
const PAUSE_MS = 200;
const QUERY_CHARS = 500;
const SPEAKERS = { user: "You", assistant: "Assistant", agent: "Agent" };

export class ConversationSearch {
  #api;
  #onToggle;
  #listing = null;
  #timer;
  #input = h("input", {
    type: "search",
    placeholder: "Search",
    "aria-label": "Search conversations",
    "aria-keyshortcuts": "Control+K Meta+K",
    maxlength: QUERY_CHARS,
    autocomplete: "off",
    dir: "auto",
    oninput: (event) => event.isComposing || this.#searchSoon(),
    oncompositionend: () => this.#searchSoon(),
    onkeydown: (event) => this.#onKey(event),
  });
  #status = h("p.muted", { role: "status" });
  #rows = h("ul.rows", { onkeydown: (event) => this.#onKey(event) });
  #more = button(null, "Show more", () => this.#listing.extend());
  #nodesFor = cachedRenderer(renderResult);
  box = h("label.search", icon("search"), this.#input);
  results = h(
    "nav.results",
    { "aria-label": "Search results", hidden: true },
    this.#status,
    this.#rows,
    this.#more,
  );

  /** `onToggle` is told whether there are results to show in place of the list of conversations. */
  constructor(api, { onToggle }) {
    this.#api = api;
    this.#onToggle = onToggle;
  }

  focus() {
    this.#input.focus();
    this.#input.select();
  }

  /** Searches again, so that erased text leaves the results. */
  refresh() {
    return this.#listing?.refresh();
  }

  titleOf(id) {
    return this.#listing?.items.find((each) => each.conversation === id)?.title;
  }

  clear() {
    this.#input.value = "";
    this.#search();
  }

  #searchSoon() {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#search(), this.#input.value ? PAUSE_MS : 0);
  }

  async #search() {
    clearTimeout(this.#timer);
    const query = this.#input.value.trim();
    this.#listing = null;
    if (!query) return this.#show([], "");
    const get = async (route, page) => {
      const { results } = await this.#api.post(route, page);
      return { results: results.map((each) => ({ ...each, id: `${each.conversation}/${each.seq}` })) };
    };
    const show = () => {
      if (listing !== this.#listing) return;
      const { items, hasMore } = listing;
      const found = `${count(items.length, "result")}${hasMore ? " so far" : ""}`;
      this.#show(items, items.length ? found : `Nothing was found for “${query}”.`);
    };
    const listing = (this.#listing = new Listing({ get }, "search", "results", PAGE, show, { query }));
    try {
      await listing.refresh();
    } catch (error) {
      if (!(error instanceof ApiError) || error.isSignedOut) throw error;
      if (listing === this.#listing) this.#show([], error.message);
    }
  }

  #show(items, status) {
    this.results.hidden = !status;
    this.#onToggle(Boolean(status));
    if (this.#status.textContent !== status) this.#status.textContent = status;
    syncChildren(this.#rows, this.#nodesFor(items));
    this.#more.hidden = !this.#listing?.hasMore;
  }

  async #onKey(event) {
    if (event.isComposing) return;
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step) {
      event.preventDefault();
      const stops = [this.#input, ...this.#rows.querySelectorAll("a")];
      stops[stops.indexOf(event.target) + step]?.focus();
    } else if (event.key === "Escape" && this.#input.value) {
      event.preventDefault();
      this.#input.focus();
      this.clear();
    } else if (event.key === "Enter" && event.target === this.#input) {
      await this.#search();
      this.#rows.querySelector("a")?.focus();
    }
  }
}

function renderResult({ id, conversation, title, match, snippet, marks, seq, role, created_at: when }) {
  const marked = withMarks(snippet, marks);
  const isTitle = match === "title";
  const detail = [SPEAKERS[role], ago(when), match === "meaning" && "similar in meaning"];
  const link = h(
    "a",
    { href: linkTo(isTitle ? { conversation } : { conversation, at: seq }) },
    h("div.clip", { dir: "auto" }, isTitle ? marked : title.trim() || "Untitled"),
    !isTitle && h("div.snippet", { dir: "auto" }, marked),
    h("div.clip.muted", detail.filter(Boolean).join(" · ")),
  );
  return h("li", { "data-id": id }, link);
}

function withMarks(text, marks) {
  const edges = [0, ...marks.flat().map(offsetConverter(text))];
  const parts = edges.map((start, at) => text.slice(start, edges[at + 1]));
  return parts.map((part, at) => (at % 2 ? h("mark", part) : part));
}
