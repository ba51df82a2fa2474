// The scrolling of the messages. It stays at the end until the reader scrolls up, and then keeps their place.

import { h, iconButton } from "../lib/dom.js";

const NEAR_END_PX = 48;
const NEAR_EDGE_PX = 600;
const REVEAL_MARGIN_PX = 24;

export class Scroller {
  list = h("div.messages");
  element = h("section.scroller", { "aria-label": "Messages", tabindex: 0 }, this.list);
  jump = iconButton("down", "Go to the newest message", () => this.follow());
  #thread;
  #onNear;
  #isFollowing = true;
  #lastTop = 0;
  /** The first message in view, and where it was in the list. */
  #anchor = null;

  /** `onNear` gets "start" or "end" while the reader scrolls close to that edge. */
  constructor(thread, onNear) {
    this.#thread = thread;
    this.#onNear = onNear;
    this.jump.hidden = true;
    this.element.addEventListener("scroll", () => this.#onScroll());
    // What is unfolded opens downwards from where it was pressed.
    this.list.addEventListener("click", ({ target }) => target.closest("summary") && this.hold());
    const sizes = new ResizeObserver(() => (this.#isFollowing ? this.follow() : this.#keepPlace()));
    for (const element of [this.list, this.element]) sizes.observe(element);
  }

  /** Goes to the newest message, and stays there. */
  follow() {
    this.#thread.showNewest();
    this.#setFollowing(true);
    this.#scrollTo(this.element.scrollHeight);
  }

  /** Stops following, so that what is in view stays there. */
  hold() {
    this.#setFollowing(false);
    this.#keepPlace();
  }

  /** Brings a message to the middle or, if it is tall, its start to the top. */
  reveal({ offsetTop, offsetHeight }) {
    const { clientHeight, scrollHeight } = this.element;
    const top = offsetTop - Math.max((clientHeight - offsetHeight) / 2, REVEAL_MARGIN_PX);
    this.#scrollTo(top);
    if (this.#thread.hasNewer || Math.max(top, 0) < scrollHeight - clientHeight) this.hold();
  }

  /** Runs `change` on the list, without moving what the reader sees. Safari has no anchoring to do this. */
  change(change) {
    if (this.#isFollowing) return change();
    this.#keepPlace();
    change();
    this.#keepPlace();
  }

  #onScroll() {
    const { scrollTop } = this.element;
    // Growing text also moves the end away, so only a move upwards stops the following.
    if (this.#isAtNewest) this.#setFollowing(true);
    else if (scrollTop < this.#lastTop) this.#setFollowing(false);
    this.#lastTop = scrollTop;
    if (!this.#isFollowing) this.#keepPlace();
    if (scrollTop < NEAR_EDGE_PX) this.#onNear("start");
    if (this.#fromEnd < NEAR_EDGE_PX) this.#onNear("end");
  }

  #setFollowing(isFollowing) {
    this.#isFollowing = isFollowing;
    if (!isFollowing) return;
    this.jump.hidden = true;
    this.#anchor = null;
  }

  #keepPlace() {
    const { message, top } = this.#anchor ?? {};
    const moved = message?.isConnected ? message.offsetTop - top : 0;
    if (moved) this.#scrollTo(this.element.scrollTop + moved);
    this.#noteAnchor();
    this.jump.hidden = this.#isAtNewest;
  }

  get #fromEnd() {
    const { scrollTop, scrollHeight, clientHeight } = this.element;
    return scrollHeight - scrollTop - clientHeight;
  }

  get #isAtNewest() {
    return this.#fromEnd < NEAR_END_PX && !this.#thread.hasNewer;
  }

  #noteAnchor() {
    const { scrollTop } = this.element;
    const messages = [...this.list.querySelectorAll(":scope > article")];
    const message = messages.find((each) => each.offsetTop + each.offsetHeight > scrollTop);
    this.#anchor = message && { message, top: message.offsetTop };
  }

  #scrollTo(top) {
    this.element.scrollTop = top;
    this.#lastTop = this.element.scrollTop;
  }
}
