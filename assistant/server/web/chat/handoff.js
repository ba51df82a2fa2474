// Who is answering a conversation: the assistant, or a person. Both the user and the agent watch this.

import { inBackground } from "../lib/schedule.js";

export class Handoff {
  state = "bot";
  agent = null;
  #thread;
  #route;
  #onChange;
  #changes = 0;

  constructor(thread, onChange) {
    this.#thread = thread;
    this.#route = `${thread.route}/handoff`;
    this.#onChange = onChange;
    thread.on("handoff", (frame) => this.#set(frame));
    // Changes are not replayed, so the state is read whenever the thread starts to follow.
    thread.on("subscribed", () => inBackground(() => this.#adopt(thread.api.get(this.#route))));
  }

  request(reason) {
    return this.#adopt(this.#thread.api.post(this.#route, { reason }));
  }

  take() {
    return this.#adopt(this.#thread.api.post(`${this.#route}/take`));
  }

  handBack() {
    return this.#adopt(this.#thread.api.delete(this.#route));
  }

  /** A frame that arrives while a request is out is at least as new as its answer. */
  async #adopt(request) {
    const changes = this.#changes;
    const answer = await request;
    if (changes === this.#changes) this.#set(answer);
  }

  #set({ state, agent }) {
    this.#changes++;
    // Drawing the banner again would take its button from under a click, or from the focus.
    if (state === this.state && agent === this.agent) return;
    Object.assign(this, { state, agent });
    this.#onChange();
  }
}
