// Notices a connection that has gone silent. A dead one can look open for minutes.
//
// It counts ticks and never reads the clock. A hidden or sleeping tab gets fewer ticks, so it notices later,
// and is not misled by time in which it could not have heard anything.

const TICK_MS = 1000;
const PING_AFTER_TICKS = 4;
const WARN_AFTER_TICKS = 9;
const GIVE_UP_AFTER_TICKS = 20;
/** The slowest line on which a long frame is still taken to be on its way. */
const BYTES_A_TICK = 8 * 1024;

export class Heartbeat {
  #handlers;
  #timer;
  #silentTicks = 0;
  #spareTicks = 0;

  /** Each handler is called once in a silence, in this order. */
  constructor({ ping, onSilent, onLost }) {
    this.#handlers = {
      [PING_AFTER_TICKS]: ping,
      [WARN_AFTER_TICKS]: onSilent,
      [GIVE_UP_AFTER_TICKS]: onLost,
    };
  }

  start() {
    this.stop();
    this.#silentTicks = this.#spareTicks = 0;
    this.#timer = setInterval(() => this.#tick(), TICK_MS);
  }

  stop() {
    clearInterval(this.#timer);
  }

  /** Notes a sign of life. */
  heard() {
    this.#silentTicks = 0;
  }

  /** Allows for the time that a frame may take to reach the server. Returns whether that is any. */
  sending(bytes) {
    this.#spareTicks += Math.floor(bytes / BYTES_A_TICK);
    return bytes >= BYTES_A_TICK;
  }

  /** Notes that all that was sent has arrived. */
  delivered() {
    this.#spareTicks = 0;
  }

  #tick() {
    if (this.#spareTicks) this.#spareTicks--;
    else this.#handlers[++this.#silentTicks]?.();
  }
}
