// Toasts and dialogs. The dialogs are native ones, which keep the focus inside and close on Escape.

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

/** Opens a sheet, which is a dialog with a title and content to read. `kind` is its CSS class. */
export function openSheet(kind, title, ...body) {
  const close = iconButton("close", "Close", () => dialog.close());
  const dialog = open(`dialog.sheet.${kind}`, title, h("header.bar", h("h2", title), close), body);
  return dialog;
}

/**
 * Opens a dialog that asks for confirmation, and then calls `perform` with the values of its `fields`. The
 * dialog stays open until that succeeds, so an error loses nothing that was typed.
 */
export function confirmAction({ title, text, fields, action, isDestructive = false, perform }) {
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
