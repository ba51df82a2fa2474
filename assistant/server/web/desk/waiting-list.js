// The list of conversations that are handed off, kept up to date by polling.

import { cachedRenderer, h, syncChildren } from "../lib/dom.js";
import { ago, count } from "../lib/format.js";
import { isVisitor } from "../lib/owners.js";
import { ApiError } from "../net/api.js";
import { linkTo } from "../net/session.js";

const POLL_MS = 3000;
const ANSWER_MS = 10_000;

/** Returns what to call the customer of a row. */
export function customerName({ user, name }) {
  return name ?? (isVisitor(user) ? `Visitor ${user.split(":").at(-1).slice(0, 4)}` : user);
}

export class WaitingList {
  /** The rows of `GET /v1/handoffs`, or null until the first have come. */
  rows = null;
  #api;
  #agent;
  #onChange;
  #requests = 0;
  #newestAnswered = 0;
  #nodesFor = cachedRenderer(renderRow);
  #links = h("nav", { "aria-label": "Waiting list", tabindex: -1 });
  #problem = h("p.banner.stale", { role: "status" });
  element = [this.#problem, this.#links];

  /** `onChange` gets the rows from before, after every answer or failure. */
  constructor(api, agent, onChange) {
    this.#api = api;
    this.#agent = agent;
    this.#onChange = onChange;
  }

  get isStale() {
    return Boolean(this.#problem.textContent);
  }

  /** Polls for ever. Browsers slow a hidden tab's intervals to one a minute, but not a timer set on a response. */
  async poll() {
    await this.refresh().finally(() => setTimeout(() => this.poll(), POLL_MS));
  }

  async refresh() {
    const request = ++this.#requests;
    let rows, problem;
    try {
      const signal = AbortSignal.timeout(ANSWER_MS);
      rows = (await this.#api.request("GET", "handoffs", { signal })).handoffs;
    } catch (error) {
      if (!(error instanceof ApiError) || error.isSignedOut) throw error;
      problem = `${error.message} This list may be out of date.`;
    }
    // An older response that arrives late could show a reason that has since been erased.
    if (request < this.#newestAnswered) return;
    this.#newestAnswered = request;
    const before = this.rows ?? [];
    this.rows = rows ?? this.rows;
    if (this.#problem.textContent !== (problem ?? "")) this.#problem.textContent = problem ?? "";
    this.#onChange(before);
  }

  focus() {
    this.#links.focus();
  }

  find({ user, conversation }) {
    return this.rows?.find((each) => each.user === user && each.conversation === conversation);
  }

  /** Drops a row whose handoff this page has ended, with any response that may still hold it. */
  drop(place) {
    const row = this.find(place);
    this.rows = this.rows.filter((each) => each !== row);
    this.#newestAnswered = ++this.#requests;
  }

  /** Draws the list, with `open` as the current row. Returns how many customers and messages want attention. */
  show(open) {
    const groupOf = ({ agent }) =>
      agent === null ? "Waiting" : agent === this.#agent ? "Yours" : "With others";
    const unreadIn = (row) =>
      row.agent === this.#agent && (row !== open || document.hidden) ? row.unread : 0;
    const groups = Map.groupBy(this.rows ?? [], groupOf);
    const items = ["Waiting", "Yours", "With others"].flatMap((heading) => {
      const members = (groups.get(heading) ?? []).map((row) => ({
        href: linkTo({ user: row.user, conversation: row.conversation }),
        customer: customerName(row),
        reason: row.reason,
        status: statusOf(row, this.#agent),
        unread: unreadIn(row),
        isOpen: row === open,
      }));
      return members.length || heading === "Waiting" ? [{ heading, size: members.length }, ...members] : [];
    });
    syncChildren(this.#links, this.#nodesFor(items));
    return items.reduce((sum, { unread = 0 }) => sum + unread, groups.get("Waiting")?.length ?? 0);
  }
}

function statusOf({ agent, since, lapsed, unanswered_since: unanswered }, ownName) {
  const parts = [
    agent !== ownName && agent,
    `Asked ${ago(since)}`,
    (lapsed || unanswered) && (lapsed ? "Went unanswered" : "Needs an answer"),
  ];
  return parts.filter(Boolean).join(" · ");
}

function renderRow({ heading, size, href, customer, reason, status, unread, isOpen }) {
  if (heading) return h("h2.group", heading, h("span.tag", `${size}`));
  const mark = { role: "img", "aria-label": count(unread, "unread message") };
  return h(
    "a.row",
    { href, "data-id": href, "aria-current": isOpen && "page" },
    h("div.customer", h("span.clip", customer), unread > 0 && h("span.tag.unread", mark, `${unread}`)),
    reason && h("div.clip.muted", reason),
    h("div.muted", status),
  );
}
