// Text that has not reached the server yet, kept in the browser for every tab and for the next visit.
//
// A key is a list: the kind of value, whose it is, the conversation, and perhaps more. Each value is stored by
// itself, so tabs do not overwrite each other's. What the browser will not store is held in memory, and the
// page then asks before it is closed.

const PREFIX = "threadkeep.saved.";
/** The kinds of value that a user's conversation can have. */
const CONVERSATION_KINDS = ["draft", "pictures", "edit", "outbox"];

const unstored = new Map();
const watched = new Map();
const changes = new EventTarget();
let isStopped = false;
let findStorage = () => localStorage;

addEventListener("storage", ({ key: name }) => name?.startsWith(PREFIX) && announce(name, true));

export class SavedValue {
  #name;
  #onChange;

  constructor(...key) {
    this.key = key;
    this.#name = PREFIX + JSON.stringify(key);
  }

  /** Whether the value would be lost if this tab were closed. */
  get isAtRisk() {
    return unstored.has(this.#name);
  }

  read() {
    return JSON.parse(unstored.get(this.#name) ?? withStorage((all) => all.getItem(this.#name)) ?? null);
  }

  /** Saves a value. Null, an empty text and an empty list remove it. */
  write(value) {
    if (isStopped) return;
    unstored.delete(this.#name);
    if (value === null || value.length === 0) withStorage((all) => all.removeItem(this.#name));
    else {
      const json = JSON.stringify(value);
      if (withStorage((all) => all.setItem(this.#name, json)) === null) unstored.set(this.#name, json);
    }
    // Only while it is needed, since some browsers do not cache a page that listens.
    (unstored.size ? addEventListener : removeEventListener)("beforeunload", askBeforeLeaving);
    announce(this.#name, false);
  }

  /** Calls `listener` with the value when another tab changes it, for as long as this object is in use. */
  watch(listener) {
    this.#onChange = () => listener(this.read());
    watched.set(this.#name, new WeakRef(this.#onChange));
  }
}

/** Returns the saved values whose keys begin with `start`. */
export function savedUnder(...start) {
  const opening = PREFIX + JSON.stringify(start).slice(0, -1);
  return [...new Set([...unstored.keys(), ...(withStorage(Object.keys) ?? [])])]
    .filter((name) => name.startsWith(opening))
    .map((name) => new SavedValue(...JSON.parse(name.slice(PREFIX.length))));
}

/** Calls `listener(key, isFromOtherTab)` whenever a value is saved or removed. */
export function onSavedChange(listener, signal) {
  changes.addEventListener("change", ({ detail }) => listener(...detail), { signal });
}

/** Returns `{ id, text, isUnsent }` for each of a user's conversations that has a draft or an unsent message. */
export function unfinishedConversations(user) {
  const found = new Map();
  for (const kind of CONVERSATION_KINDS) {
    for (const saved of savedUnder(kind, user)) {
      const [id, value] = [saved.key[2], saved.read()];
      const text = typeof value === "string" ? value : (value?.frame?.text ?? "");
      if (kind === "draft" && !text.trim()) continue;
      found.set(id, { id, text: found.get(id)?.text || text, isUnsent: kind === "outbox" });
    }
  }
  return [...found.values()];
}

/** Removes all that is saved for a conversation. Call it once the conversation has been deleted. */
export function clearConversation(user, conversation) {
  for (const kind of CONVERSATION_KINDS) {
    for (const saved of savedUnder(kind, user, conversation)) saved.write(null);
  }
}

/** Removes everyone's saved values, for a sign-out. */
export function clearSaved() {
  for (const saved of savedUnder()) saved.write(null);
}

/** Keeps the values in something like `localStorage` instead of it or, given null, only in memory. */
export function useStorage(storage) {
  findStorage = () => storage;
}

/** Stops this tab from saving. After a sign-out, scripts keep running until the reload. */
export function stopSaving() {
  isStopped = true;
  removeEventListener("beforeunload", askBeforeLeaving);
}

function announce(name, isFromOtherTab) {
  if (isFromOtherTab) watched.get(name)?.deref()?.();
  const detail = [JSON.parse(name.slice(PREFIX.length)), isFromOtherTab];
  changes.dispatchEvent(new CustomEvent("change", { detail }));
}

function askBeforeLeaving(event) {
  event.preventDefault();
}

/** Returns `use(storage)`, or null if the storage is full or denied, as it can be in a frame. */
function withStorage(use) {
  try {
    return findStorage() && use(findStorage());
  } catch (error) {
    if (error instanceof DOMException) return null;
    throw error;
  }
}
