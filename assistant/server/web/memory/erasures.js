// Finds out when any of the user's text has been erased or forgotten: here, in another tab or by another client.

import { inBackground } from "../lib/schedule.js";

export class ErasureWatch {
  #api;
  #onErased;
  #revision;
  #started;

  /** `onErased` should drop every copy of the user's text. If it fails, the next `check` calls it again. */
  constructor(api, onErased) {
    this.#api = api;
    this.#onErased = onErased;
    this.#started = inBackground(async () => (this.#revision = await this.#fetch()));
  }

  async check() {
    await this.#started;
    const revision = await this.#fetch();
    if (revision === this.#revision) return;
    this.#revision = revision;
    try {
      await this.#onErased();
    } catch (error) {
      this.#revision = undefined;
      throw error;
    }
  }

  async #fetch() {
    return (await this.#api.get("erasures")).revision;
  }
}
