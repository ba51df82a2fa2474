// Things that come up over the page. Native dialogs hold the focus and close on Escape.

import { button, h, iconButton } from "./dom.js";
import { icon } from "./icons.js";

const TOAST_MS = 8000;

export function toast(message) {
  document.querySelector(".toast")?.remove();
  const close = iconButton("close", "Dismiss", () => element.remove());
  const element = h("div.toast", { role: "alert", popover: "manual" }, icon("alert"), message, close);
  (document.querySelector("dialog[open]") ?? document.body).append(element);
  element.showPopover();
  setTimeout(() => element.remove(), TOAST_MS);
}

/** Something to read, under a title. */
export function openSheet(kind, title, ...body) {
  const close = iconButton("close", "Close", () => dialog.close());
  const dialog = open(`dialog.sheet.${kind}`, title, h("header.bar", h("h2", title), close), body);
  return dialog;
}

/**
 * A question, with `perform` run on the values of its `fields` if the person agrees.
 * The dialog stays until that has succeeded, so a refusal loses nothing that was typed.
 */
export function ask({ title, text, fields, action, isDestructive = false, perform }) {
  const cancel = button(null, "Cancel", () => dialog.close());
  const confirm = h(`button.${isDestructive ? "danger" : "primary"}`, action);
  const onsubmit = async (event) => {
    event.preventDefault();
    if (form.ariaBusy) return;
    form.ariaBusy = "true";
    await perform(Object.fromEntries(new FormData(form))).finally(() => (form.ariaBusy = null));
    dialog.close();
  };
  const parts = [h("h2", title), text && h("p.muted", text), fields, h("div.actions", cancel, confirm)];
  const form = h("form.card", { onsubmit }, parts);
  const dialog = open("dialog", title, form);
}

export function field(label, attributes) {
  return h("label.field", label, h("input", { autocomplete: "off", ...attributes }));
}

function open(selector, label, ...children) {
  const dialog = h(selector, { "aria-label": label, onclose: () => dialog.remove() }, children);
  dialog.addEventListener("pointerdown", (event) => event.target === dialog && dialog.close());
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}
