// The frame's link to the page that holds it, where widget/loader.js answers.

const ALLOWED = [origin, ...document.querySelector("meta[name=allowed-origins]").content.split(" ")];

/** Resolves to the `Host` once it has introduced itself. All later messages go through its private port. */
export function meetHost() {
  return new Promise((resolve) => {
    addEventListener("message", function meet({ source, origin, data, ports: [port] }) {
      if (source !== parent || !ALLOWED.includes(origin) || data?.type !== "start" || !port) return;
      removeEventListener("message", meet);
      resolve(new Host(port, data));
    });
  });
}

/** Emits `shown` when the chat is opened or closed. */
class Host extends EventTarget {
  #port;
  #awaitedTokens = new Map();
  #lastId = 0;

  constructor(port, { look, isOpen, takesFocus, saved, visitors }) {
    super();
    Object.assign(this, { look, isOpen, takesFocus, admitsVisitors: visitors, hasStorage: saved !== null });
    this.storage = Object.assign(new HostStorage(this), saved);
    this.#port = port;
    port.onmessage = ({ data }) => this.#receive(data);
  }

  tell(type, fields) {
    this.#port.postMessage({ type, ...fields });
  }

  /** Resolves to the customer's token, or to null if nobody is signed in. */
  async token() {
    const id = ++this.#lastId;
    this.tell("token", { id });
    const { token, problem } = await new Promise((resolve) => this.#awaitedTokens.set(id, resolve));
    this.#awaitedTokens.delete(id);
    if (problem) throw new Error(problem);
    return token;
  }

  #receive(message) {
    switch (message.type) {
      case "token":
        return this.#awaitedTokens.get(message.id)(message);
      case "shown":
        Object.assign(this, { isOpen: message.isOpen, takesFocus: message.takesFocus });
        return this.dispatchEvent(new Event("shown"));
      case "saved": {
        const { key, value } = message;
        const oldValue = this.storage.getItem(key);
        if (value === null) delete this.storage[key];
        else this.storage[key] = value;
        return dispatchEvent(new StorageEvent("storage", { key, oldValue, newValue: value }));
      }
    }
  }
}

/** A copy of the values that the host keeps for the chat. As with `localStorage`, they are its properties. */
class HostStorage {
  #host;

  constructor(host) {
    this.#host = host;
  }

  getItem(key) {
    return this[key] ?? null;
  }

  setItem(key, value) {
    if (this[key] !== String(value)) this.#host.tell("save", { key, value: (this[key] = String(value)) });
  }

  removeItem(key) {
    if (key in this) this.#host.tell("save", { key, value: null });
    delete this[key];
  }

  clear() {
    for (const key of Object.keys(this)) this.removeItem(key);
  }
}
