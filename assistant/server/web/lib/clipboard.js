// Copies text, also where the browser offers no clipboard: on plain HTTP, and in a frame of another site.

/** Resolves to whether the browser allowed it. */
export async function copyText(text) {
  try {
    await navigator.clipboard.writeText(text);
    return true;
  } catch {
    return copyByCommand(text);
  }
}

/** The command is deprecated, but has no successor outside a secure context. It needs no selection. */
function copyByCommand(text) {
  const oncopy = (event) => {
    event.clipboardData.setData("text/plain", text);
    event.preventDefault();
    event.stopImmediatePropagation();
  };
  addEventListener("copy", oncopy, { capture: true });
  const isCopied = document.execCommand("copy");
  removeEventListener("copy", oncopy, { capture: true });
  return isCopied;
}
