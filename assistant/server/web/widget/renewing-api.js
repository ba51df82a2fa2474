// The REST API for one user, whose token is renewed before it expires and whenever it is refused.

import { Api, ApiError } from "../net/api.js";
import { identify } from "./identity.js";

const MARGIN_SECONDS = 60;
const SOONEST_SECONDS = 1;
const LATEST_SECONDS = 12 * 3600;
const RETRY_SECONDS = 5;
const NO_TOKEN = { code: "unreachable", message: "The chat is reconnecting. Please try again in a moment." };

export class RenewingApi extends Api {
  #host;
  #owner;
  #onOtherUser;
  #expiresAt;
  #timer;
  #renewal = null;
  #hasFailed = false;

  /** If the host names someone else, `onOtherUser` is called, and their token is never used here. */
  constructor(host, identity, onOtherUser) {
    super();
    this.#host = host;
    this.#owner = identity.me.user;
    this.#onOtherUser = onOtherUser;
    this.#adopt(identity);
  }

  async renew(refused) {
    // After a failure the timer tries again, so that callers who retry do not flood the host's server.
    if (this.token === refused && !this.#hasFailed) await this.askAgain();
    return true;
  }

  /** Gets a new token now. Callers at the same moment share one request. */
  askAgain() {
    return (this.#renewal ??= this.#ask().finally(() => (this.#renewal = null)));
  }

  async request(...given) {
    // Timers stop while a device sleeps, and a refusal in mid-upload looks like a broken connection.
    if (Date.now() >= this.#expiresAt) await this.renew(this.token);
    for (let mayRetry = true; ; mayRetry = false) {
      const { token } = this;
      try {
        return await super.request(...given);
      } catch (error) {
        if (!error.isSignedOut) throw error;
        if (mayRetry) await this.renew(token);
        if (!mayRetry || this.token === token) throw new ApiError(NO_TOKEN);
      }
    }
  }

  async #ask() {
    try {
      const identity = await identify(this.#host);
      if (identity?.me.user === this.#owner) this.#adopt(identity);
      else await this.#onOtherUser();
    } catch (error) {
      this.#host.tell("problem", { text: error.message });
      this.#hasFailed = true;
      this.#askIn(RETRY_SECONDS);
    }
  }

  /** The server says how long the token has left, so the device's clock may be wrong. */
  #adopt({ token, me: { expires_in: seconds } }) {
    this.token = token;
    this.#hasFailed = false;
    this.#expiresAt = Date.now() + seconds * 1000;
    this.#askIn(Math.min(Math.max(seconds - MARGIN_SECONDS, seconds / 2, SOONEST_SECONDS), LATEST_SECONDS));
  }

  #askIn(seconds) {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.askAgain(), seconds * 1000);
  }
}
