// The turns to review: replies that were rated, and questions that the library could not answer.

import { button, h } from "../lib/dom.js";
import { ago, count } from "../lib/format.js";
import { renderMarkdown } from "../markdown/view.js";
import { linkTo } from "../net/session.js";
import { ratingNote, replacedNote } from "./conversation.js";
import { Pages, switcher, userName } from "./parts.js";

const THUMBS = [
  ["", "Rated down"],
  ["up", "Rated up"],
];
const STATES = [
  ["", "Open"],
  ["done", "Dealt with"],
];

export async function ratingsView(api, place) {
  const thumb = place.thumb === "up" ? "up" : "down";
  const card = (turn) =>
    turnCard("ratings", turn, turn.rated_at, {
      note: [turn.superseded && replacedNote(), turn.comment && ratingNote({ thumb, comment: turn.comment })],
    });
  const pages = new Pages({
    fetch: async (page) => {
      const { replies, total } = await api.get("operator/ratings", { thumb, ...page });
      return { items: replies, total };
    },
    render: (replies) => h("ul.turns", replies.map(card)),
    empty: `No reply has been rated ${thumb}.`,
  });
  const list = await pages.show(place.offset);
  return { title: "Ratings", body: h("div.report", switcher("Thumb", place, "thumb", THUMBS), list) };
}

export async function unansweredView(api, place) {
  const isDone = place.state === "done";
  const waiting = h("span.muted");
  const mark = async ({ id }) => {
    await api.patch(`operator/unanswered/${id}`, { dealt_with: !isDone });
    await pages.show();
  };
  const card = (turn) => {
    const action = isDone
      ? button(null, "Reopen", () => mark(turn))
      : button("check", "Mark as dealt with", () => mark(turn));
    return turnCard("unanswered", turn, turn.asked_at, { action });
  };
  const pages = new Pages({
    fetch: async (page) => {
      const { questions, total, unjudged } = await api.get("operator/unanswered", {
        dealt_with: isDone,
        ...page,
      });
      waiting.textContent = unjudged ? `${count(unjudged, "recent message")} still to be checked` : "";
      return { items: questions, total };
    },
    render: (questions) => h("ul.turns", questions.map(card)),
    empty: isDone ? "Nothing has been marked as dealt with." : "No question is waiting for an article.",
  });
  const list = await pages.show(place.offset);
  const heading = h("div.heading", switcher("State", place, "state", STATES), waiting);
  return { title: "Questions that the library could not answer", body: h("div.report", heading, list) };
}

function turnCard(view, { user, conversation, question, reply, reply_seq: at }, moment, { note, action }) {
  return h(
    "li",
    h(
      "div.heading.muted",
      h("a.clip", { href: linkTo({ view, user }), title: user }, userName(user)),
      h("time", { datetime: moment }, ago(moment)),
    ),
    question === null
      ? h("p.muted", "The question has been deleted.")
      : h("p.question.plain", { dir: "auto" }, question || "A picture"),
    h("div.reply", renderMarkdown(reply)),
    note,
    h(
      "div.heading",
      h("a", { href: linkTo({ view, user, conversation, at }) }, "Open the conversation"),
      action,
    ),
  );
}
