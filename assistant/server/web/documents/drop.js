// Files dropped or pasted anywhere on the page.

import { h } from "../lib/dom.js";
import { icon } from "../lib/icons.js";

/** Calls `onFiles` with dropped or pasted files. Returns the overlay that shows while files are dragged. */
export function acceptDrops(onFiles) {
  const overlay = h("div.drop", { hidden: true }, h("div", icon("file"), "Drop to add to this conversation"));
  const onFileDrag = (target, type, handle) =>
    target.addEventListener(type, (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      handle(event.dataTransfer.files);
    });
  onFileDrag(window, "dragover", () => (overlay.hidden = false));
  onFileDrag(overlay, "dragleave", () => (overlay.hidden = true));
  onFileDrag(window, "drop", (files) => {
    overlay.hidden = true;
    onFiles(files);
  });
  addEventListener("paste", ({ clipboardData }) => {
    // Office programs put a picture beside the text that was copied.
    if (!clipboardData.types.includes("text/plain")) onFiles(clipboardData.files);
  });
  return overlay;
}
