// Counts the answers that arrive while the chat is closed, and tells the host whether to expect more.

import { Handoff } from "../chat/handoff.js";
import { isShown } from "./customer-thread.js";

/** While this is saved, each of the host's pages loads the chat even though it is closed. */
const EXPECTING = "expecting";

/** Keeps the launcher's mark true for `thread`. `onHandoff` gets whether a person has it or is awaited. */
export function watchUnread(host, user, thread, { onHandoff, signal }) {
  const { storage } = host;
  const readKey = `read ${user}`;
  const handoff = new Handoff(thread, () => {
    onHandoff(handoff.state !== "bot");
    update();
  });
  handoff.state = null; // Unknown until the server has said.

  function update() {
    if (!thread.isLoaded) return;
    const messages = thread.messages.filter(isShown);
    const answers = messages.filter(({ role }) => role === "agent" || role === "assistant");
    const newest = Math.max(0, ...answers.map(({ seq }) => seq));
    if (host.isOpen) storage.setItem(readKey, JSON.stringify([thread.id, newest]));
    const [conversation, readThrough] = JSON.parse(storage.getItem(readKey)) ?? [];
    const count = conversation === thread.id ? answers.filter(({ seq }) => seq > readThrough).length : 0;
    host.tell("unread", { count });

    const isAsking = thread.isBusy || messages.some(({ status }) => status === "sending");
    if (count || isAsking || (handoff.state ?? "bot") !== "bot") storage.setItem(EXPECTING, true);
    else if (handoff.state) storage.removeItem(EXPECTING);
  }

  // `change` waits for an animation frame, and a closed chat gets none.
  for (const type of ["change", "stored", "subscribed", "deleted"]) thread.on(type, update);
  host.addEventListener("shown", update, { signal });
  addEventListener("storage", ({ key }) => key === readKey && !host.isOpen && update(), { signal });
}
