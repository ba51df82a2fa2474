// Keeping what is shown up to date, without troubling anyone when that fails.

import { ApiError } from "../net/api.js";

/** Nobody asked for this work, and it will be tried again, so an unreachable server is no news. */
export async function inBackground(work) {
  try {
    await work();
  } catch (error) {
    if (!(error instanceof ApiError) || error.isSignedOut) throw error;
  }
}

/** Returns a function that runs `work` soon, once for a whole burst of calls. */
export function soon(work, milliseconds = 100) {
  let timer = null;
  return () => {
    timer ??= setTimeout(() => {
      timer = null;
      inBackground(work);
    }, milliseconds);
  };
}

/** Runs `work` at intervals while the page is in sight, and on coming back to it. */
export function whileVisible(work, milliseconds) {
  const run = () => document.hidden || work();
  setInterval(run, milliseconds);
  document.addEventListener("visibilitychange", run);
}
