// The support desk, which is the page for a human agent: the waiting list, one conversation and its brief.

import { offlineLabel } from "../chat/offline.js";
import { toast } from "../lib/dialogs.js";
import { fill, h } from "../lib/dom.js";
import { logo } from "../lib/icons.js";
import { Api } from "../net/api.js";
import { Connection } from "../net/connection.js";
import { hashParams, linkTo } from "../net/session.js";
import { Shell } from "../shell.js";
import { Brief } from "./brief.js";
import { DeskThread } from "./thread.js";
import { DeskView, savedReply } from "./view.js";
import { customerName, WaitingList } from "./waiting-list.js";

export class DeskApp {
  #api;
  #name;
  #shell;
  #list;
  #opened = null;
  #hasRows = false;
  #offline = offlineLabel();
  #main = h("div.view");
  #brief = h("div.sections");

  constructor(api, me) {
    this.#api = api;
    this.#name = me.name;
    this.#list = new WaitingList(api, me.name, (before) => this.#onRows(before));
    const parts = { list: this.#list.element, main: this.#main, panelName: "Brief", panel: this.#brief };
    this.#shell = new Shell({ account: me.name, detail: "Support desk", ...parts });
    fill(this.#shell.actions, this.#offline.element);
  }

  mount(parent) {
    fill(parent, this.#shell.element);
    addEventListener("hashchange", () => this.#open());
    document.addEventListener("visibilitychange", () => this.#list.refresh());
    this.#open();
    this.#list.poll();
  }

  #onRows(before) {
    if (!this.#hasRows && this.#list.rows) this.#returnToDraft();
    for (const row of before) if (row.agent === this.#name) this.#tellIfLost(row);
    const row = this.#list.find(hashParams());
    const isAnotherHandoff = row && row.since !== this.#opened?.row.since;
    if (isAnotherHandoff || (!this.#opened && hashParams().conversation)) return this.#open();
    if (row) {
      this.#opened.view.update(row);
      this.#opened.brief.update(row);
    }
    this.#showStatus();
  }

  /** Names in the URL a conversation with an unsent reply, unless the URL names one, as after a new sign-in. */
  #returnToDraft() {
    this.#hasRows = true;
    const { user, conversation } = this.#list.rows.find((row) => savedReply(this.#name, row).read()) ?? {};
    if (user && !hashParams().conversation) history.replaceState(null, "", linkTo({ user, conversation }));
  }

  /** Tells the agent that a conversation is no longer theirs. The open one says so itself. */
  #tellIfLost(row) {
    const [now, who] = [this.#list.find(row), customerName(row)];
    const isOpen = row.user === hashParams().user && row.conversation === hashParams().conversation;
    if (isOpen || now?.agent === this.#name) return;
    if (!now) toast(`${who} is no longer with the desk.`);
    else toast(now.agent ? `${now.agent} has taken over ${who} from you.` : `${who} is waiting again.`);
  }

  #showStatus() {
    const attention = this.#list.show(this.#list.find(hashParams()));
    this.#shell.setTitle(this.#opened ? customerName(this.#opened.row) : "Support desk", attention);
    this.#offline.onStatus(!this.#list.isStale && !this.#opened?.isOffline);
  }

  #close() {
    history.replaceState(null, "", location.pathname);
    this.#open();
    this.#list.focus();
  }

  #open() {
    for (const part of ["brief", "thread", "connection"]) this.#opened?.[part].close();
    const { user, conversation } = hashParams();
    const row = this.#list.find({ user, conversation }) ?? { user, conversation, state: "bot", agent: null };
    this.#opened = user && conversation && this.#list.rows ? this.#follow(row) : null;
    this.#showStatus();
    this.#shell.closeDrawers();
    if (this.#opened) {
      fill(this.#main, this.#opened.view.element);
      fill(this.#brief, this.#opened.brief.element);
      return;
    }
    const hint = "People who ask for a person appear in the list. Choose one to read their brief.";
    fill(this.#main, h("div.welcome", logo(), h("h2", "Ready when they are"), h("p.muted", hint)));
    fill(this.#brief, h("p.muted", "Who it is, what was tried and what is open, with sources."));
    this.#shell.showList();
  }

  /** Starts to follow a conversation, and returns its parts. */
  #follow(row) {
    const opened = { row };
    const api = new Api(this.#api.token, row.user);
    const connection = new Connection(api, row.user, (isUp) => {
      opened.isOffline = !isUp;
      this.#showStatus();
    });
    const thread = new DeskThread(api, connection, row.conversation);
    const brief = new Brief(thread, row);
    const view = new DeskView(thread, this.#name, row, {
      onChange: () => this.#list.refresh(),
      onEnded: () => brief.close(),
      onClose: () => {
        this.#list.drop(row);
        if (this.#opened === opened) this.#close();
      },
    });
    thread.open();
    return Object.assign(opened, { connection, thread, brief, view });
  }
}
