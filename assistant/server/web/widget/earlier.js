// The list of a customer's recent conversations.

import { openSheet } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { unfinishedConversations } from "../net/saved.js";

const LISTED = 30;

/** Opens the list, and calls `onChosen` with an id. One that holds only a draft is listed too. */
export async function chooseConversation(api, user, currentId, onChosen) {
  const { conversations } = await api.get("conversations", { limit: LISTED });
  const drafts = unfinishedConversations(user)
    .filter(({ id }) => !conversations.some((stored) => stored.id === id))
    .map(({ id, text }) => ({ id, title: `Draft: ${text.slice(0, 80)}` }));
  const row = ({ id, title }) => {
    const onclick = () => {
      sheet.close();
      onChosen(id);
    };
    const label = h("span.clip", { dir: "auto" }, title || "Conversation");
    return h("button", { onclick, "aria-current": id === currentId && "true" }, label);
  };
  const rows = [...drafts, ...conversations].map(row);
  const list = h("div.sheet-body.earlier", rows.length ? rows : h("p.muted", "There are none yet."));
  const sheet = openSheet("excerpt", "Your conversations", list);
}
