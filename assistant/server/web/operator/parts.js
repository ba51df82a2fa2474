// The pieces that the operator's views share.

import { button, fill, h } from "../lib/dom.js";
import { number } from "../lib/format.js";
import { isVisitor } from "../lib/owners.js";
import { hashParams, linkTo } from "../net/session.js";

const PAGE = 25;
export const LIBRARY = "threadkeep:library";

export function userName(user) {
  if (user === LIBRARY) return "The library";
  return isVisitor(user) ? `Visitor ${user.split(":").at(-1).slice(0, 4)}` : user;
}

/** Notes a parameter in the address without opening a view, so that Back returns to the same state. */
export function remember(changes) {
  const place = Object.entries({ ...hashParams(), ...changes }).filter(([, value]) => value);
  history.replaceState(null, "", linkTo(Object.fromEntries(place)));
}

/** Renders links that switch the parameter `name`. `choices` maps values to labels, and "" is the default. */
export function switcher(label, place, name, choices) {
  const { offset, day, [name]: current = "", ...rest } = place;
  const links = choices.map(([value, text]) =>
    h(
      "a",
      {
        href: linkTo(value ? { ...rest, [name]: value } : rest),
        "aria-current": value === current && "true",
      },
      text,
    ),
  );
  return h("nav.switcher", { "aria-label": label }, links);
}

export function table(headings, rows) {
  const cells = headings.map((heading) => h("th", { scope: "col" }, heading));
  const body = rows.map(([first, ...rest]) =>
    h(
      "tr",
      h("th", { scope: "row" }, first),
      rest.map((cell) => h("td", cell)),
    ),
  );
  return h("table.figures", h("thead", h("tr", cells)), h("tbody", body));
}

/** A list that shows one page at a time. */
export class Pages {
  #fetch;
  #render;
  #empty;
  #offset = 0;
  #requests = 0;
  #items = h("div");
  #status = h("span.muted.grow", { role: "status", tabindex: -1 });
  #previous = button(null, "Previous", () => this.#turn(-PAGE));
  #next = button(null, "Next", () => this.#turn(PAGE));
  element = h("div.pages", this.#items, h("div.page-turner", this.#status, this.#previous, this.#next));

  /** `fetch({ offset, limit })` resolves to `{ items, total? }`. `empty` is said when there are none. */
  constructor({ fetch, render, empty }) {
    this.#fetch = fetch;
    this.#render = render;
    this.#empty = empty;
  }

  /** Shows the page that starts at `offset` or, by default, the same page again. Resolves to the element. */
  async show(offset = this.#offset) {
    const request = ++this.#requests;
    offset = Math.max(Number.parseInt(offset) || 0, 0);
    // One more than a page tells whether there is another.
    const { items, total } = await this.#fetch({ offset, limit: PAGE + 1 });
    if (request !== this.#requests) return this.element;
    if (offset && !items.length) return this.show(total ? total - 1 - ((total - 1) % PAGE) : 0);

    const page = items.slice(0, PAGE);
    const hadFocus = this.element.contains(document.activeElement);
    this.#offset = offset;
    fill(this.#items, page.length ? this.#render(page) : h("p.empty.muted", this.#empty));
    const range = `${number(offset + 1)}–${number(offset + page.length)}`;
    this.#status.textContent = page.length ? (total ? `${range} of ${number(total)}` : range) : "";
    this.#previous.disabled = !offset;
    this.#next.disabled = items.length <= PAGE;
    this.#previous.hidden = this.#next.hidden = this.#previous.disabled && this.#next.disabled;
    this.#status.classList.toggle("visually-hidden", this.#next.hidden);
    const keepsFocus = this.element.contains(document.activeElement) && !document.activeElement.disabled;
    if (hadFocus && !keepsFocus) this.#status.focus({ preventScroll: true });
    return this.element;
  }

  async #turn(step) {
    await this.show(this.#offset + step);
    if (!this.element.isConnected) return;
    remember({ offset: this.#offset });
    this.element.parentElement.scrollIntoView();
  }
}
