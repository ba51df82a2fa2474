// The thumbs under a reply, and the comment that may go with one.

import { confirmAction } from "../lib/dialogs.js";
import { button, h, iconButton } from "../lib/dom.js";
import { path } from "../net/api.js";

const COMMENT_CHARS = 2000;
const THUMBS = {
  up: { icon: "thumbUp", label: "Good reply", question: "What was good about it?" },
  down: { icon: "thumbDown", label: "Bad reply", question: "What was wrong with it?" },
};

/** Rates the replies of one conversation. */
export class Ratings {
  #thread;
  #lastRequest = Promise.resolve();

  constructor(thread) {
    this.#thread = thread;
  }

  /** Renders a reply's thumbs. Pressing the chosen one again takes it back, and the other keeps the comment. */
  render(reply) {
    const thumbs = Object.entries(THUMBS).map(([thumb, { icon, label }]) => {
      const toggle = () =>
        rate(() => (reply.rating?.thumb === thumb ? null : { thumb, comment: reply.rating?.comment }));
      return [thumb, iconButton(icon, label, toggle)];
    });
    const comment = button("comment", "", () => askForComment(reply.rating, rate));
    comment.classList.add("link");

    const show = () => {
      for (const [thumb, element] of thumbs) element.ariaPressed = reply.rating?.thumb === thumb;
      comment.hidden = !reply.rating;
      comment.lastChild.textContent = reply.rating?.comment ? "Edit your comment" : "Add a comment";
    };
    // One at a time, so that quick presses reach the server in order. A thumb shows once it is stored.
    const rate = (choose) => {
      const request = this.#lastRequest.then(() => this.#store(reply, choose())).then(show);
      this.#lastRequest = request.catch(() => {});
      return request.then();
    };
    show();
    return h(
      "span.rating",
      thumbs.map(([, element]) => element),
      comment,
    );
  }

  async #store(reply, rating) {
    const { api } = this.#thread;
    const route = this.#thread.route + path`/messages/${reply.id}/rating`;
    reply.rating = (await (rating ? api.post(route, rating) : api.delete(route))) || null;
  }
}

function askForComment({ thumb, comment }, rate) {
  const attributes = { name: "comment", rows: 4, maxlength: COMMENT_CHARS, dir: "auto" };
  confirmAction({
    title: "Comment on this reply",
    text: "The people who run this assistant can read your comment, and the conversation.",
    fields: h("label.field", THUMBS[thumb].question, h("textarea", attributes, comment)),
    action: "Save",
    perform: (typed) => rate(() => ({ thumb, comment: typed.comment })),
  });
}
