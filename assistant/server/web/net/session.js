// The browser's storage: sign-in tokens.
//
// A tab can miss a sign-out while it is on another site or in the back-forward cache. So every tab's token is
// registered in `localStorage`. Signing out revokes them all, and a tab whose token is no longer registered
// is signed out.

import { clearSaved, stopSaving } from "./saved.js";

const TOKEN = "threadkeep.token";
/** The prefix of a registered token's key. The value is the time of registration, or `REVOKING`. */
const REGISTERED = "threadkeep.listed.";
const NEW_SIGN_IN = "threadkeep.new-sign-in";
const REVOKING = "ending";
const REGISTERED_MS = 30 * 24 * 3600 * 1000; // Far longer than any token lasts.
const REVOKE_TIMEOUT_MS = 5000;
const NO_LONGER_VALID = [204, 401, 403];

/** Applies any sign-out that this tab has missed, and watches for the next. Call it before all else. */
export function openSession() {
  const latest = localStorage.getItem(TOKEN);
  if (latest) registerToken(latest);
  if (wasSignedOut()) clearTab();
  addEventListener("storage", () => wasSignedOut() && reloadSignedOut());
  // The back-forward cache would show the page as it was, whoever is at the browser by then.
  addEventListener("pagehide", ({ persisted }) => persisted && blankPage());
  addEventListener("pageshow", ({ persisted }) => persisted && location.reload());
}

/**
 * Returns this tab's token. Each tab keeps its own, so one can be a user and the next an agent. Only a new
 * tab takes the browser's latest token. A tab that expired or was signed out does not.
 */
export function storedToken() {
  const latest = history.state?.isSignedOut ? null : localStorage.getItem(TOKEN);
  const token = sessionStorage.getItem(TOKEN) ?? latest;
  if (token) sessionStorage.setItem(TOKEN, token);
  return token;
}

export function storeToken(token) {
  if (!registerToken(token)) return;
  for (const storage of [sessionStorage, localStorage]) storage.setItem(TOKEN, token);
  sessionStorage.setItem(NEW_SIGN_IN, true);
}

/** Returns whether this tab has been given a token since it was last asked. */
export function takeNewSignIn() {
  const isNew = sessionStorage.getItem(NEW_SIGN_IN) !== null;
  sessionStorage.removeItem(NEW_SIGN_IN);
  return isNew;
}

/** Stops new tabs from using a token that was refused. This tab keeps it, and its unsent text. */
export function stopSharingToken(token) {
  if (localStorage.getItem(TOKEN) === token) localStorage.removeItem(TOKEN);
}

/** Removes a credential from all storage. This is for the service key, which must never be kept. */
export function discardToken(token) {
  stopSharingToken(token);
  localStorage.removeItem(REGISTERED + token);
  clearTab();
}

/** Stores the token of a `#token=` link, and removes it from the URL. Returns whether there was one. */
export function storeTokenFromLink() {
  const { token, ...rest } = hashParams();
  if (!token) return false;
  storeToken(token);
  history.replaceState(null, "", linkTo(rest));
  return true;
}

/** Signs out every tab, whatever its token, so that the next person at this browser finds nothing. */
export function signOut() {
  clearSaved();
  localStorage.removeItem(TOKEN);
  for (const [token] of registeredTokens()) localStorage.setItem(REGISTERED + token, REVOKING);
  revokeSignedOutTokens();
  reloadSignedOut();
}

/** Asks the server to revoke the signed-out tokens. Resolves to whether all of them are now invalid. */
export async function revokeSignedOutTokens() {
  const signedOut = registeredTokens().filter(([, state]) => state === REVOKING);
  return (await Promise.all(signedOut.map(([token]) => revokeToken(token)))).every(Boolean);
}

async function revokeToken(token) {
  const response = await fetch("v1/tokens/current", {
    method: "DELETE",
    // A real token is unchanged by this, and a mistyped link cannot make the header invalid.
    headers: { Authorization: `Bearer ${encodeURI(token)}` },
    keepalive: true, // The request goes on if the tab is closed.
    signal: AbortSignal.timeout(REVOKE_TIMEOUT_MS),
  }).catch(() => null);
  const isRevoked = NO_LONGER_VALID.includes(response?.status);
  if (isRevoked) localStorage.removeItem(REGISTERED + token);
  return isRevoked;
}

/** Registers a token, and drops those that expired long ago. Returns false if this one was signed out. */
function registerToken(token) {
  for (const [old, since] of registeredTokens()) {
    if (Date.now() - Number(since) > REGISTERED_MS) localStorage.removeItem(REGISTERED + old);
  }
  if (!localStorage.getItem(REGISTERED + token)) localStorage.setItem(REGISTERED + token, Date.now());
  return localStorage.getItem(REGISTERED + token) !== REVOKING;
}

function registeredTokens() {
  return Object.entries(localStorage)
    .filter(([key]) => key.startsWith(REGISTERED))
    .map(([key, state]) => [key.slice(REGISTERED.length), state]);
}

function wasSignedOut() {
  const token = sessionStorage.getItem(TOKEN);
  return token !== null && [null, REVOKING].includes(localStorage.getItem(REGISTERED + token));
}

function reloadSignedOut() {
  blankPage();
  clearTab();
  location.reload();
}

function blankPage() {
  stopSaving();
  document.body.replaceChildren();
  document.title = "Threadkeep";
}

/** Clears this tab's storage and its URL, which names a conversation. A sign-in link is left in place. */
function clearTab() {
  sessionStorage.clear();
  if (!hashParams().token) history.replaceState({ isSignedOut: true }, "", location.pathname);
}

export const hashParams = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
export const linkTo = (params) => `#${new URLSearchParams(params)}`;
