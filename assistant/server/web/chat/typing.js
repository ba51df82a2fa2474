// How a box for typing a message behaves: which key sends, and how it grows.

// Safari reports the Enter that confirms an input method's text with this code, and without `isComposing`.
const COMPOSING_KEY_CODE = 229;

export const hasKeyboard = matchMedia("(hover: hover)");

export function isComposing(event) {
  return event.isComposing || event.keyCode === COMPOSING_KEY_CODE;
}

/** On a touch screen, a plain Enter starts a new line. */
export function isSendKey(event) {
  const isEnter = event.key === "Enter" && !event.shiftKey && !isComposing(event);
  return isEnter && (hasKeyboard.matches || event.ctrlKey || event.metaKey);
}

export function fitHeight(input) {
  input.style.height = "";
  if (input.value) input.style.height = `${input.scrollHeight}px`;
}
