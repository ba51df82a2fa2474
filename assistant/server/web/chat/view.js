// One conversation as its user sees it.

import { Uploads } from "../documents/uploads.js";
import { openDocument } from "../documents/viewer.js";
import { confirmAction, field, toast } from "../lib/dialogs.js";
import { button, fill, h } from "../lib/dom.js";
import { icon, logo } from "../lib/icons.js";
import { SavedValue } from "../net/saved.js";
import { Gallery } from "../pictures/gallery.js";
import { isPicture, PictureTray } from "../pictures/tray.js";
import { Composer } from "./composer.js";
import { Editors } from "./editor.js";
import { Handoff } from "./handoff.js";
import { Ratings } from "./rating.js";
import { Transcript } from "./transcript.js";

const REASON_CHARS = 1000;
const EXPLANATIONS = {
  ask: "They will see this conversation, with the key info that you gave in it or added yourself. They also get any file that you attach from now on, but cannot open your earlier files or your other conversations.",
  edit: "What follows is set aside. You can go back to it.",
  delete:
    "It will be erased, with the summaries and key info that came from it. Replies that repeat it stay in your transcripts, but are hidden from the assistant. Your other messages stay, and so do replies that put it in wholly different words.",
};

export class ChatView {
  #thread;
  #hasDesk;
  #canAttach;
  #explanations;
  #handoff;
  #transcript;
  #tray;
  #banner = h("div.banner", { role: "status" });
  #sharing = h("p.sharing.muted", "Files that you attach now go to the support desk.");
  askButton = button("person", "Ask for a person", () => this.#askForPerson());

  /** `adaptTranscript` gets the transcript's options, and returns those to use. */
  constructor(
    thread,
    me,
    {
      onInspect,
      onUploaded,
      hasPanel = true,
      canAttach = true,
      explanations = EXPLANATIONS,
      adaptTranscript = (all) => all,
    },
  ) {
    this.#thread = thread;
    this.#hasDesk = me.handoff;
    this.#canAttach = canAttach;
    this.#explanations = explanations;
    this.#handoff = new Handoff(thread, () => this.#update());
    const gallery = new Gallery(thread);
    const editors = new Editors(thread, me.user, {
      gallery,
      note: explanations.edit,
      onChange: () => this.#transcript.render(),
      onSent: () => this.#showReply(),
    });
    const transcriptOptions = {
      gallery,
      editors,
      ratings: new Ratings(thread),
      empty: welcome(),
      onInspect,
      onCite: (source) => openDocument(thread.api, source),
      onRetry: (message) => thread.retry(message),
      onEdit: (message, opener) => {
        this.#transcript.hold();
        editors.open(message, opener);
      },
      onAgain: async (reply) => {
        await thread.answerAgain(reply);
        this.#showReply();
      },
      onRestore: async (message) => {
        await thread.restore(message);
        this.#showReply();
      },
      onConfirm: (reply) => thread.confirm(reply),
      onDelete: (message) => this.#delete(message),
    };
    this.#transcript = new Transcript(thread, adaptTranscript(transcriptOptions));
    this.uploads = new Uploads(thread, {
      onPicked: (files) => this.attach(files),
      onChange: () => this.#update(),
      onUploaded,
      hasPanel,
    });
    this.#tray = new PictureTray(thread.api, gallery, {
      saved: new SavedValue("pictures", me.user, thread.id),
      seesPictures: me.sees_pictures,
      onChange: () => this.#update(),
      onDocument: (file) => this.uploads.add([file]),
    });
    this.composer = new Composer({
      savedText: new SavedValue("draft", me.user, thread.id),
      above: [this.uploads.element, this.#tray.element],
      before: canAttach && this.uploads.picker,
      onStop: () => thread.stop(),
      onSend: (text) => {
        thread.send({ text, pictures: this.#tray.ids });
        this.#tray.clear();
        this.uploads.clearFinished();
        this.#transcript.follow();
      },
    });
    this.element = h(
      "div.view",
      this.#transcript.element,
      h("div.dock", this.#banner, this.composer.element, this.#sharing),
    );
    thread.on("change", () => this.composer.update({ isBusy: thread.isBusy }));
    thread.on("problem", ({ message }) => toast(message));
    this.#update();
  }

  /** Adds pictures to the next message, and uploads any other files as documents. */
  attach([...files]) {
    for (const file of files.filter(isPicture)) this.#tray.add(file);
    this.uploads.add(files.filter((file) => !isPicture(file)));
  }

  #showReply() {
    this.#transcript.follow();
    this.composer.focus();
  }

  #update() {
    const { state, agent } = this.#handoff;
    const isSendBlocked = this.uploads.isBusy || this.#tray.isBusy;
    const placeholder = isSendBlocked
      ? "You can send once the file is read"
      : `Message ${agent ?? "the assistant"}`;
    this.composer.update({ isSendBlocked, placeholder, hasPictures: this.#tray.ids.length > 0 });
    this.askButton.hidden = !this.#hasDesk || state !== "bot";
    this.#sharing.hidden = !this.#canAttach || state === "bot";
    const [notice, action] = {
      bot: [],
      waiting: ["Waiting for a person. The assistant keeps helping until then.", "Withdraw"],
      agent: [`You are talking with ${agent}.`, "Back to the assistant"],
    }[state];
    this.element.classList.toggle("with-agent", state === "agent");
    this.#banner.dataset.state = state;
    if (this.#banner.contains(document.activeElement)) this.composer.focus();
    fill(
      this.#banner,
      notice && [
        icon("person"),
        h("span.grow", notice),
        button(null, action, () => this.#handoff.handBack()),
      ],
    );
  }

  #askForPerson() {
    confirmAction({
      title: "Ask for a person",
      text: this.#explanations.ask,
      fields: field("What do you need help with? (optional)", { name: "reason", maxlength: REASON_CHARS }),
      action: "Ask",
      perform: async ({ reason }) => {
        await this.#handoff.request(reason);
        // The dialog would give the focus back to its button, which is hidden by now.
        setTimeout(() => this.composer.focus());
      },
    });
  }

  #delete(message) {
    confirmAction({
      title: "Delete this message?",
      text: this.#explanations.delete,
      action: "Delete",
      isDestructive: true,
      perform: () => this.#thread.delete(message),
    });
  }
}

function welcome() {
  const point = (name, title, text) => h("li", icon(name), h("strong", title), h("span.muted", text));
  return h(
    "div.welcome",
    logo(),
    h("h2", "What shall we talk about?"),
    h(
      "ul",
      point("history", "Say it once", "What you said months ago comes back when it matters."),
      point("file", "Drop in a file", "Ask about any part of it, and open the cited passage."),
      point("pin", "Stay in charge", "See, correct or erase whatever is remembered."),
    ),
  );
}
