// The support desk, which is the page for a human agent: the waiting list, one conversation and its brief.

import { offlineLabel } from "../chat/offline.js";
import { cachedRenderer, fill, h, syncChildren } from "../lib/dom.js";
import { ago } from "../lib/format.js";
import { logo } from "../lib/icons.js";
import { inBackground } from "../lib/schedule.js";
import { Api } from "../net/api.js";
import { Connection } from "../net/connection.js";
import { hashParams, linkTo } from "../net/session.js";
import { Thread } from "../net/thread.js";
import { Shell } from "../shell.js";
import { Brief, closeSources } from "./brief.js";
import { DeskView } from "./view.js";

const POLL_MS = 3000;

export class DeskApp {
  #api;
  #name;
  #shell;
  #handoffs = [];
  #requests = 0;
  #newestAnswered = 0;
  #opened = null;
  #queue = h("nav", { "aria-label": "Waiting list" });
  #main = h("div.view");
  #brief = h("div.sections");
  #nodesFor = cachedRenderer(renderRow);

  constructor(api, me) {
    this.#api = api;
    this.#name = me.name;
    const parts = { list: this.#queue, main: this.#main, panelName: "Brief", panel: this.#brief };
    this.#shell = new Shell({ account: me.name, detail: "Support desk", ...parts });
  }

  mount(parent) {
    fill(parent, this.#shell.element);
    addEventListener("hashchange", () => this.#open());
    // This polls in a hidden tab too, because the count in the tab's title tells the agent who is waiting.
    setInterval(() => inBackground(() => this.#refresh()), POLL_MS);
    this.#open();
    inBackground(() => this.#refresh());
  }

  async #refresh() {
    const request = ++this.#requests;
    const { handoffs } = await this.#api.get("handoffs");
    // An older response that arrives late could show a reason that has since been erased.
    if (request < this.#newestAnswered) return;
    this.#newestAnswered = request;
    this.#handoffs = handoffs;
    if (this.#opened && !this.#selected) this.#closeConversation();
    else if (!this.#opened && this.#selected) this.#open();
    else this.#showQueue();
    this.#opened?.brief.update(this.#selected);
  }

  get #selected() {
    const { user, conversation } = hashParams();
    return this.#handoffs.find((each) => each.user === user && each.conversation === conversation);
  }

  #showQueue() {
    const groupOf = ({ agent }) =>
      agent === null ? "Waiting" : agent === this.#name ? "Yours" : "With others";
    const groups = Map.groupBy(this.#handoffs, groupOf);
    const rows = ["Waiting", "Yours", "With others"].flatMap((heading) => {
      const members = (groups.get(heading) ?? []).map((each) => ({ ...each, since: ago(each.since) }));
      return members.length || heading === "Waiting" ? [{ heading, size: members.length }, ...members] : [];
    });
    const nodes = this.#nodesFor(rows);
    for (const node of nodes) node.ariaCurrent = node.hash && node.hash === location.hash ? "page" : null;
    syncChildren(this.#queue, nodes);
    this.#shell.setTitle(this.#selected?.user ?? "Support desk", groups.get("Waiting")?.length);
  }

  #closeConversation() {
    history.replaceState(null, "", location.pathname);
    this.#open();
  }

  #open() {
    this.#opened?.thread.close();
    this.#opened?.connection.close();
    this.#opened = null;
    this.#showQueue();
    this.#shell.closeDrawers();
    closeSources();
    if (!this.#selected) {
      const hint = h(
        "p.muted",
        "People who ask for a person appear in the list. Choose one to read their brief.",
      );
      fill(this.#main, h("div.welcome", logo(), h("h2", "Ready when they are"), hint));
      fill(this.#brief, h("p.muted", "Who it is, what was tried and what is open, with sources."));
      fill(this.#shell.actions);
      return this.#shell.showList();
    }
    const { user, conversation } = this.#selected;
    const api = new Api(this.#api.token, user);
    const offline = offlineLabel();
    const connection = new Connection(api, user, offline.onStatus);
    const thread = new Thread(api, connection, conversation);
    const brief = new Brief(thread);
    this.#opened = { thread, connection, brief };
    const refresh = () => inBackground(() => this.#refresh());
    const view = new DeskView(thread, this.#name, this.#selected, refresh);
    thread.on("deleted", refresh);
    fill(this.#main, view.element);
    fill(this.#shell.actions, offline.element);
    fill(this.#brief, brief.element);
    brief.update(this.#selected);
    thread.open();
  }
}

function renderRow({ heading, size, user, conversation, reason, agent, since }) {
  if (heading) return h("h2.group", heading, h("span.tag", `${size}`));
  const href = linkTo({ user, conversation });
  return h(
    "a.row",
    { href, "data-id": href },
    h("div.clip", user),
    reason && h("div.clip.muted", reason),
    h("div.clip.muted", [`Asked ${since}`, agent].filter(Boolean).join(" · ")),
  );
}
