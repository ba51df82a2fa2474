// The list of users, and one user with their cost and conversations.

import { confirmAction } from "../lib/dialogs.js";
import { button, h } from "../lib/dom.js";
import { ago, number } from "../lib/format.js";
import { path } from "../net/api.js";
import { linkTo } from "../net/session.js";
import { costOverview } from "./costs.js";
import { LIBRARY, Pages, remember, table, userName } from "./parts.js";

const NAME_CHARS = 200;
const TYPING_MS = 200;

export async function usersView(api, place) {
  const label = "Search users by name";
  const search = h("input", {
    type: "search",
    "aria-label": label,
    placeholder: label,
    maxlength: NAME_CHARS,
  });
  search.value = place.search ?? "";
  const row = ({ user, conversations, last_said_at: active }) => [
    h("a.clip", { href: linkTo({ view: "users", user }), title: user }, userName(user)),
    number(conversations),
    active ? ago(active) : "Never",
  ];
  const pages = new Pages({
    fetch: async (page) => {
      const { users, total } = await api.get("operator/users", { search: search.value.trim(), ...page });
      return { items: users, total };
    },
    render: (users) => table(["User", "Conversations", "Last message"], users.map(row)),
    empty: "No users were found.",
  });
  let typing;
  search.addEventListener("input", () => {
    remember({ search: search.value, offset: 0 });
    clearTimeout(typing);
    typing = setTimeout(() => pages.show(0), TYPING_MS);
  });
  return { title: "Users", body: h("div.report", h("div.field", search), await pages.show(place.offset)) };
}

export async function userView(api, place) {
  const { user, view = "users" } = place;
  const row = ({ id, title, message_count: messages, updated_at: active }) => [
    h("a.clip", { href: linkTo({ view, user, conversation: id }), dir: "auto" }, title || "Untitled"),
    number(messages),
    ago(active),
  ];
  const pages = new Pages({
    fetch: async (page) => ({
      items: (await api.get(path`operator/users/${user}/conversations`, page)).conversations,
    }),
    render: (conversations) => table(["Title", "Messages", "Last active"], conversations.map(row)),
    empty: "No conversations are stored for this user.",
  });
  const isUser = user !== LIBRARY;
  const [cost, conversations] = await Promise.all([costOverview(api, place), pages.show(place.offset)]);
  return {
    title: userName(user),
    back: { view },
    actions: isUser && button("trash", "Erase", () => erase(api, user)),
    body: h("div.report", isUser && h("section", h("h2", "Conversations"), conversations), cost.element),
  };
}

function erase(api, user) {
  confirmAction({
    title: `Erase ${userName(user)}?`,
    text: "This erases their conversations, files, key info, ratings and costs. It cannot be undone.",
    action: "Erase everything",
    isDestructive: true,
    perform: async () => {
      await api.delete(path`users/${user}`);
      location.replace(linkTo({ view: "users" }));
    },
  });
}
