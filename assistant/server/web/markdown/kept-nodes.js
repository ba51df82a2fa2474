// Keeps the costly parts of a block while a reply streams, so that each is made once and none flickers.

export class KeptNodes {
  #earlier = new Map();
  #used = new Map();
  /** How many parts the block has asked for so far. */
  count = 0;

  /** Returns the node that was made for this source in this place, or else `make(signal)`. */
  get(source, make) {
    const key = `${this.count++} ${source}`;
    let part = this.#earlier.get(key);
    if (!this.#earlier.delete(key)) {
      const dropping = new AbortController();
      part = { dropping, node: make(dropping.signal) };
    }
    this.#used.set(key, part);
    return part.node;
  }

  /** Ends one drawing of the block. The parts that it did not ask for are dropped, and their signals aborted. */
  dropUnused() {
    for (const { dropping } of this.#earlier.values()) dropping.abort();
    [this.#earlier, this.#used, this.count] = [this.#used, new Map(), 0];
  }
}
