// Who is chatting: the customer for whom the host gives a token, or else an anonymous visitor.

import { isVisitor, VISITOR_PREFIX } from "../lib/owners.js";
import { Api, ApiError } from "../net/api.js";

/** The keys of the last customer's name, and of the visitor's token. */
const CUSTOMER = "customer";
const VISITOR = "visitor";

/** Resolves to `{ token, me }`, or to null if nobody is signed in and visitors are off. */
export async function identify(host) {
  const token = (await host.token()) ?? (host.admitsVisitors && (await visitorsToken(host.storage)));
  if (!token) return null;
  const me = await new Api(token).get("me").catch((error) => {
    throw error.isSignedOut ? new Error(`the server refused the token: ${error.message}`) : error;
  });
  if (me.kind !== "user") throw new Error('the chat takes a token made with {"user": ...}, not an agent\'s.');
  return { token, me };
}

/** Removes what earlier visitors have left in this browser and, if `user` is a customer, what anyone else has. */
export function forgetOthers({ storage }, user) {
  for (const key of Object.keys(storage)) {
    const isOwn = isVisitor(user) && key.includes(user);
    if (key.includes(VISITOR_PREFIX) && !isOwn) storage.removeItem(key);
  }
  if (isVisitor(user)) return;
  if (storage.getItem(CUSTOMER) !== user) storage.clear();
  storage.removeItem(VISITOR);
  storage.setItem(CUSTOMER, user);
}

/** Calls `listener` when another tab has signed this user out, or someone else in. */
export function whenDisplaced(user, listener) {
  addEventListener("storage", ({ key, newValue }) => {
    if (isVisitor(user) ? key === VISITOR && !newValue : key === CUSTOMER && newValue !== user) listener();
  });
}

async function visitorsToken(storage) {
  const held = storage.getItem(VISITOR);
  const renewed = held && (await new Api(held).post("visitors/renew").catch(unlessSignedOut));
  const { token } = renewed || (await new Api("").post("visitors"));
  storage.setItem(VISITOR, token);
  return token;
}

function unlessSignedOut(error) {
  if (!(error instanceof ApiError && error.isSignedOut)) throw error;
}
