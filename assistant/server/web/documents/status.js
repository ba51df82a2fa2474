// What to tell a person about a document, from its entry in the REST API.

import { count, number } from "../lib/format.js";

/** Returns "Reading", with the pages that are done if the reader counts them. */
export const readingLabel = ({ progress }) =>
  progress ? `Reading · ${number(progress.done)} of ${count(progress.total, "page")}` : "Reading";

/** Returns why the latest upload failed and what is missing from the version in use, or "" if all is well. */
export function troubleWith({ filename, error, upload, warning }) {
  const name = error && upload.filename !== filename && `${upload.filename}:`;
  return [name, error?.message, warning].filter(Boolean).join(" ");
}

export const sizeLabel = ({ pages, tokens }) => (pages ? count(pages, "page") : count(tokens, "token"));

/** Returns whether a document was uploaded or attached to a conversation. */
export const isAttachedTo = (entry, id) => entry.conversation === id || entry.also_in.includes(id);

export const isSeenFrom = (entry, id) => entry.conversation === null || isAttachedTo(entry, id);
