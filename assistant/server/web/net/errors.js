// Actions do not catch their own API errors. They are all reported here, so none goes unnoticed.

import { toast } from "../lib/dialogs.js";
import { ApiError } from "./api.js";

/** Shows each API error that nothing caught. `onSignedOut`, if given, takes those that end the sign-in. */
export function reportApiErrors(onSignedOut) {
  addEventListener("unhandledrejection", (event) => {
    if (!(event.reason instanceof ApiError)) return;
    event.preventDefault();
    if (onSignedOut && event.reason.isSignedOut) onSignedOut();
    else toast(event.reason.message);
  });
}
