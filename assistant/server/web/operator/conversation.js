// One user's conversation, to read. It opens at its end, or around the message whose `seq` is `place.at`.

import { renderMessage } from "../chat/message.js";
import { showPassage } from "../documents/passage.js";
import { openDocument } from "../documents/viewer.js";
import { button, h } from "../lib/dom.js";
import { day } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { Api, path } from "../net/api.js";
import { linkTo } from "../net/session.js";
import { Gallery } from "../pictures/gallery.js";
import { userName } from "./parts.js";

const PAGE = 40;
const END_OF_LOG = 2 ** 31 - 1;

export async function conversationView(api, { view = "users", user, conversation, at }) {
  const route = path`operator/users/${user}/conversations/${conversation}`;
  const fetchPage = async (bound) => (await api.get(`${route}/messages`, { ...bound, limit: PAGE })).messages;
  const options = {
    user: userName(user),
    gallery: new Gallery({ api, route }),
    onCite: (source) => openCited(api, user, source),
  };
  const sought = Number.parseInt(at) || null;
  const [before, after] = await Promise.all([
    fetchPage({ before: sought ? sought + 1 : END_OF_LOG }),
    sought ? fetchPage({ after: sought }) : [],
  ]);
  let [first, last] = [before[0] ?? after[0], after.at(-1) ?? before.at(-1)];

  const renderRun = (messages, previous) =>
    messages.flatMap((message, place) => {
      const date = day(message.created_at);
      const preceding = messages[place - 1] ?? previous;
      const element = renderStored(message, options);
      element.classList.toggle("sought", message.seq === sought);
      return preceding && day(preceding.created_at) === date ? [element] : [h("h2.day", date), element];
    });
  const more = (label, isHidden, load) => {
    const element = button("history", label, async () => {
      if (element.ariaBusy) return;
      element.ariaBusy = "true";
      const loaded = await load().finally(() => (element.ariaBusy = null));
      element.hidden = loaded.length < PAGE;
    });
    element.hidden = isHidden;
    return element;
  };
  const earlier = more("Earlier messages", before.length < PAGE, async () => {
    const messages = await fetchPage({ before: first.seq });
    const heading = earlier.nextElementSibling;
    const anchor = heading.nextElementSibling;
    const top = anchor.offsetTop;
    if (messages.length && day(messages.at(-1).created_at) === day(first.created_at)) heading.remove();
    earlier.after(...renderRun(messages));
    body.parentElement?.scrollBy(0, anchor.offsetTop - top);
    first = messages[0] ?? first;
    return messages;
  });
  const later = more("Later messages", after.length < PAGE, async () => {
    const messages = await fetchPage({ after: last.seq });
    later.before(...renderRun(messages, last));
    last = messages.at(-1) ?? last;
    return messages;
  });
  const shown = first ? renderRun([...before, ...after]) : h("p.empty.muted", "It has no messages.");
  const body = h("div.messages", earlier, shown, later);
  return {
    title: `Conversation of ${userName(user)}`,
    back: sought ? { view } : { view, user },
    actions: sought && h("a", { href: linkTo({ view: "users", user }) }, "Open the user"),
    body,
    onShown: () =>
      (body.querySelector(".sought") ?? later.previousElementSibling).scrollIntoView({ block: "center" }),
  };
}

/** Opens a cited document. No key reads a Slack user's files, so of those it shows the quoted passage. */
async function openCited(api, user, source) {
  try {
    await openDocument(source.library ? api : new Api(api.token, user), source);
  } catch (error) {
    if (error.status !== 403) throw error;
    showPassage(source);
  }
}

export function replacedNote() {
  return h("p.muted", "Since replaced by an edit or another answer");
}

export function ratingNote({ thumb, comment }) {
  const thumbIcon = icon(thumb === "up" ? "thumbUp" : "thumbDown");
  const words = h(
    "span.plain",
    { dir: "auto" },
    h("strong", `Rated ${thumb}${comment ? ": " : ""}`),
    comment,
  );
  return h(`p.verdict.${thumb}`, thumbIcon, words);
}

function renderStored(message, options) {
  const element = renderMessage(message, options);
  const notes = [message.superseded && replacedNote(), message.rating && ratingNote(message.rating)];
  element.querySelector(":scope > footer")?.before(...notes.filter(Boolean));
  return element;
}
