// The line in a transcript that says who joined or left, or what became of a file for the support desk.

import { h } from "../lib/dom.js";
import { day, time } from "../lib/format.js";

/** Returns a note in words for its reader. `user` and `agent` are given only on the support desk. */
export function noteText({ handoff: event, name, text }, { user, agent }) {
  const who = name === agent ? "You" : name;
  const wordings = user
    ? {
        lapsed: `${who} did not answer in time, so the conversation went back to Waiting`,
        dismissed: `The customer went back to the assistant, and ${name === agent ? "you" : name} left`,
        file: "The customer attached a file",
        unreadable: "The customer’s file could not be read, so you cannot open it",
      }
    : {
        lapsed: `${who} has not answered, so you are back in the queue for a person`,
        dismissed: `You went back to the assistant, and ${who} left`,
        file: "You attached a file for the support desk",
        unreadable: "Your file could not be read, so the support desk did not get it",
      };
  return { joined: `${who} joined`, left: `${who} left`, ...wordings }[event] ?? text;
}

export function renderHandoffNote(note, options) {
  const { created_at: at } = note;
  return h(
    "p.handoff-note",
    h("span", noteText(note, options), " · ", h("time", { datetime: at, title: day(at) }, time(at))),
  );
}
