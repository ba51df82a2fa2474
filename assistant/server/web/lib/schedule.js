// Runs background refreshes.

import { ApiError } from "../net/api.js";

/** Runs `work` and ignores API errors, since the next refresh tries again. A lost sign-in is still thrown. */
export async function inBackground(work) {
  try {
    await work();
  } catch (error) {
    if (!(error instanceof ApiError) || error.isSignedOut) throw error;
  }
}

/** Returns a function that runs `work` soon, once for a whole burst of calls, and resolves when that ends. */
export function coalesced(work, milliseconds = 100) {
  let next = null;
  return () =>
    (next ??= new Promise((onEnded) =>
      setTimeout(() => {
        next = null;
        inBackground(work).finally(onEnded);
      }, milliseconds),
    ));
}

/** Runs `work` at intervals while the tab is visible, and whenever it becomes visible again. */
export function whileVisible(work, milliseconds) {
  const run = () => document.hidden || work();
  setInterval(run, milliseconds);
  document.addEventListener("visibilitychange", run);
}
