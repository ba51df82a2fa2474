// The conversation that a user was last in, so that signing in again returns to it and to its draft.

import { SavedValue } from "./saved.js";
import { hashParams, linkTo } from "./session.js";

const tabKey = (user) => `threadkeep.place.${user}`;

/** Names that conversation in the URL, unless the URL names one. This tab's comes before any other tab's. */
export function returnToPlace(user) {
  const conversation = sessionStorage.getItem(tabKey(user)) ?? new SavedValue("place", user).read();
  if (conversation && !hashParams().conversation) history.replaceState(null, "", linkTo({ conversation }));
}

/** Notes the open conversation whenever the user does something. Call it before the chat is shown. */
export function keepPlace(user) {
  const saved = new SavedValue("place", user);
  const note = () => {
    const { conversation } = hashParams();
    if (!conversation) return;
    sessionStorage.setItem(tabKey(user), conversation);
    if (saved.read() !== conversation) saved.write(conversation);
  };
  for (const type of ["input", "click", "drop", "hashchange"]) addEventListener(type, note);
  note();
}
