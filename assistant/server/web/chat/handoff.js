// Tracks whether the assistant or a person answers a conversation. The chat and the desk both use it.

import { inBackground } from "../lib/schedule.js";

export class Handoff {
  state = "bot";
  agent = null;
  /** Why the state last changed, if a frame said so. */
  cause = null;
  #thread;
  #route;
  #onChange;
  #changes = 0;

  constructor(thread, onChange) {
    this.#thread = thread;
    this.#route = `${thread.route}/handoff`;
    this.#onChange = onChange;
    thread.on("handoff", (frame) => this.#set(frame));
    // The server does not replay handoff events, so the state is fetched after every subscription.
    thread.on("subscribed", () => inBackground(() => this.#applyResponse(thread.api.get(this.#route))));
  }

  request(reason) {
    return this.#applyResponse(this.#thread.api.post(this.#route, { reason }));
  }

  /** `replacing` names the colleague who has the conversation, if one does. */
  take(replacing) {
    return this.#applyResponse(this.#thread.api.post(`${this.#route}/take`, { replacing }));
  }

  handBack() {
    return this.#applyResponse(this.#thread.api.delete(this.#route));
  }

  /** Applies a request's response, unless a frame arrived meanwhile: that is at least as new. */
  async #applyResponse(request) {
    const changes = this.#changes;
    const answer = await request;
    if (changes === this.#changes) this.#set(answer);
  }

  #set({ state, agent, cause = null }) {
    this.#changes++;
    // Redrawing an unchanged banner would replace its button, and lose a click or the focus.
    if (state === this.state && agent === this.agent) return;
    Object.assign(this, { state, agent, cause });
    this.#onChange();
  }
}
