// Editing a message in its place. What is typed is saved, as a draft is.

import { confirmAction } from "../lib/dialogs.js";
import { button, h } from "../lib/dom.js";
import { savedUnder, SavedValue } from "../net/saved.js";
import { fitHeight, isComposing, isSendKey } from "./typing.js";

/** The open editors of one conversation. `onChange` is called when one opens or closes. */
export class Editors {
  #thread;
  #key;
  #options;
  /** By the message's id. An edit from an earlier visit is null until its message is shown. */
  #open = new Map();

  constructor(thread, user, { gallery, note, onChange, onSent }) {
    this.#thread = thread;
    this.#key = ["edit", user, thread.id];
    this.#options = { gallery, note, onChange, onSent };
    for (const { key } of savedUnder(...this.#key)) this.#open.set(key.at(-1), null);
    thread.on("change", () => this.#closeWhere((id) => thread.lacks(id)));
    thread.on("deleted", (ids) => this.#closeWhere((id) => ids.includes(id)));
  }

  has({ id }) {
    return this.#open.has(id);
  }

  /** Returns the editor that stands in a message's place, if one is open. */
  elementFor(message) {
    if (!this.has(message)) return null;
    if (!this.#open.get(message.id)) this.#open.set(message.id, this.#create(message));
    return this.#open.get(message.id).element;
  }

  /** Opens a message's editor. The focus returns to `opener` if the edit is given up. */
  open(message, opener) {
    const editor = this.#create(message, opener);
    this.#open.set(message.id, editor);
    this.#options.onChange();
    editor.focus();
  }

  #create(message, opener) {
    return new Editor(message, new SavedValue(...this.#key, message.id), {
      note: this.#options.note,
      pictures: message.pictures?.length > 0 && this.#options.gallery.render(message.pictures),
      onSend: (text) => {
        this.#thread.edit(message, text);
        this.#close(message.id);
        this.#options.onSent();
      },
      onClose: () => {
        this.#close(message.id);
        opener?.focus();
      },
    });
  }

  #closeWhere(isGone) {
    for (const id of [...this.#open.keys()].filter(isGone)) this.#close(id);
  }

  #close(id) {
    new SavedValue(...this.#key, id).write(null);
    this.#open.delete(id);
    this.#options.onChange();
  }
}

class Editor {
  #input = h("textarea", { rows: 1, dir: "auto", "aria-label": "Your edit" });
  #send = h("button.primary", { type: "button", onclick: () => this.#submit() }, "Save and send");
  #original;
  #saved;
  #options;

  constructor({ text }, saved, options) {
    this.#original = text;
    this.#saved = saved;
    this.#options = options;
    const note = h("span.muted.grow", options.note);
    const actions = h("div.line", note, button(null, "Cancel", options.onClose), this.#send);
    this.element = h(
      "article.message.own.editor",
      { "aria-label": "Editing your message", onkeydown: (event) => this.#onKey(event) },
      options.pictures,
      h("div.composer", h("div.line", this.#input), actions),
    );
    this.#input.value = saved.read() ?? text;
    saved.watch((typed) => {
      if (typed === null) return options.onClose();
      this.#input.value = typed;
      this.#fit();
    });
    this.#input.addEventListener("input", () => {
      this.#saved.write(this.#input.value);
      this.#fit();
    });
    requestAnimationFrame(() => this.#fit());
  }

  focus() {
    this.#fit();
    this.#input.focus();
    this.element.scrollIntoView({ block: "nearest" });
  }

  #onKey(event) {
    if (event.key === "Escape" && !isComposing(event)) {
      event.preventDefault();
      this.#giveUp();
    } else if (event.target === this.#input && isSendKey(event)) {
      event.preventDefault();
      this.#submit();
    }
  }

  /** Escape is easily pressed by mistake, so it asks before it discards anything. */
  #giveUp() {
    const { onClose } = this.#options;
    if (this.#input.value === this.#original) return onClose();
    confirmAction({ title: "Discard your edit?", action: "Discard", perform: async () => onClose() });
  }

  /** It is async so that a refusal is reported as that of any other action is. */
  async #submit() {
    if (!this.#send.disabled) this.#options.onSend(this.#input.value);
  }

  #fit() {
    fitHeight(this.#input);
    this.#send.disabled = !this.#input.value.trim() && !this.#options.pictures;
  }
}
