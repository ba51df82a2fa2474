// The choice at the paper clip: a file from this device, or one that another conversation has.

import { openSheet } from "../lib/dialogs.js";
import { button, fill, h } from "../lib/dom.js";
import { ago, count } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { isSeenFrom } from "./status.js";

const SHOWN_FILES = 50;
const FILES_WITHOUT_FILTER = 6;

/** Returns the documents that could be attached to a conversation, newest first. */
export function attachable(documents, conversation) {
  return documents
    .filter((entry) => entry.version && !entry.is_pasted && !isSeenFrom(entry, conversation))
    .sort((a, b) => new Date(b.created_at) - new Date(a.created_at));
}

/** Opens the picker. `onDevice` is called to choose a new file, and `onPick` with one of `documents`. */
export function openPicker(documents, { onDevice, onPick }) {
  const list = h("ul", { "aria-label": "Your files" });
  const closing = (action) => () => {
    sheet.close();
    action();
  };
  const render = (entry) =>
    h(
      "li",
      h(
        "button",
        { onclick: closing(() => onPick(entry)) },
        icon("file"),
        h(
          "span.grow",
          h("span.clip", entry.filename),
          h(
            "span.muted",
            entry.pages && `${count(entry.pages, "page")} · `,
            `Added ${ago(entry.created_at)}`,
          ),
        ),
      ),
    );
  const show = (part) => {
    const found = documents.filter(({ filename }) => filename.toLowerCase().includes(part.toLowerCase()));
    const note =
      found.length > SHOWN_FILES
        ? "Type a name to find older files."
        : !found.length && "No file has that name.";
    fill(list, found.slice(0, SHOWN_FILES).map(render), note && h("li.muted", note));
  };
  const filter = h("input", {
    type: "search",
    placeholder: "Find by name",
    "aria-label": "Find a file by name",
    oninput: () => show(filter.value.trim()),
  });
  const fromDevice = button("attach", "Choose from this device", closing(onDevice));
  Object.assign(fromDevice, { className: "primary", autofocus: true });
  show("");
  const sheet = openSheet(
    "file-picker",
    "Attach a file",
    h(
      "div.sheet-body",
      fromDevice,
      documents.length > 0 && h("h3.muted", "Or use one from another conversation"),
      documents.length > FILES_WITHOUT_FILTER && h("label.search", icon("search"), filter),
      documents.length > 0 && list,
    ),
  );
}
