// What the browser keeps: the token, and words that the server does not have yet.
//
// A tab can sleep through a sign-out, on another site or in the back-forward cache. So the browser lists
// the token of every tab. Signing out ends them all, and a tab whose token has left the list is signed out.

const TOKEN = "threadkeep.token";
/** Before a token, this is the key of its place in the list. The value is when it was listed, or `ENDING`. */
const LISTED = "threadkeep.listed.";
const ENDING = "ending";
const LISTED_MS = 30 * 24 * 3600 * 1000; // Far longer than any token lasts.
const END_TOKEN_MS = 5000;
const NO_LONGER_VALID = [204, 401, 403];
let hasLeft = false;

/** Applies any sign-out that this tab has missed, and watches for the next. Call it before all else. */
export function openSession() {
  const latest = localStorage.getItem(TOKEN);
  if (latest) list(latest);
  if (wasSignedOut()) clearTab();
  addEventListener("storage", () => wasSignedOut() && leave());
  // The back-forward cache would show the page as it was, whoever is at the browser by then.
  addEventListener("pagehide", ({ persisted }) => persisted && blank());
  addEventListener("pageshow", ({ persisted }) => persisted && location.reload());
}

/**
 * A tab stays whoever it began as, so one browser can be a user here and an agent there.
 * Only a new tab takes on the browser's latest token: one that expired or was signed out does not.
 */
export function storedToken() {
  const latest = history.state?.isSignedOut ? null : localStorage.getItem(TOKEN);
  const token = sessionStorage.getItem(TOKEN) ?? latest;
  if (token) sessionStorage.setItem(TOKEN, token);
  return token;
}

export function storeToken(token) {
  if (!list(token)) return;
  for (const storage of [sessionStorage, localStorage]) storage.setItem(TOKEN, token);
}

/** Keeps new tabs from taking on a token that was refused. This tab keeps it, and its drafts. */
export function retireToken(token) {
  if (localStorage.getItem(TOKEN) === token) localStorage.removeItem(TOKEN);
}

/** Removes every trace of a credential that the browser should never have had. */
export function discardToken(token) {
  retireToken(token);
  localStorage.removeItem(LISTED + token);
  clearTab();
}

/** Takes the token out of a `#token=` link and out of the address bar. True if there was one. */
export function adoptLinkToken() {
  const { token, ...rest } = currentPlace();
  if (!token) return false;
  storeToken(token);
  history.replaceState(null, "", linkTo(rest));
  return true;
}

/** In every tab, whoever each was, so that the next person at this browser finds nothing. */
export function signOut() {
  localStorage.removeItem(TOKEN);
  for (const [token] of listed()) localStorage.setItem(LISTED + token, ENDING);
  endSignedOutTokens();
  leave();
}

/** Has the server end the tokens that were signed out. False if it could not be told of them all. */
export async function endSignedOutTokens() {
  const ending = listed().filter(([, state]) => state === ENDING);
  return (await Promise.all(ending.map(([token]) => endToken(token)))).every(Boolean);
}

async function endToken(token) {
  const response = await fetch("v1/tokens/current", {
    method: "DELETE",
    // A real token is unchanged by this, and a mistyped link cannot make the header invalid.
    headers: { Authorization: `Bearer ${encodeURI(token)}` },
    keepalive: true, // The request goes on if the tab is closed.
    signal: AbortSignal.timeout(END_TOKEN_MS),
  }).catch(() => null);
  const isEnded = NO_LONGER_VALID.includes(response?.status);
  if (isEnded) localStorage.removeItem(LISTED + token);
  return isEnded;
}

/** Adds a token to the list, and drops those that have long expired. False if this one was signed out. */
function list(token) {
  for (const [old, since] of listed()) {
    if (Date.now() - Number(since) > LISTED_MS) localStorage.removeItem(LISTED + old);
  }
  if (!localStorage.getItem(LISTED + token)) localStorage.setItem(LISTED + token, Date.now());
  return localStorage.getItem(LISTED + token) !== ENDING;
}

function listed() {
  return Object.entries(localStorage)
    .filter(([key]) => key.startsWith(LISTED))
    .map(([key, state]) => [key.slice(LISTED.length), state]);
}

function wasSignedOut() {
  const token = sessionStorage.getItem(TOKEN);
  return token !== null && [null, ENDING].includes(localStorage.getItem(LISTED + token));
}

function leave() {
  blank();
  clearTab();
  location.reload();
}

function blank() {
  hasLeft = true;
  document.body.replaceChildren();
  document.title = "Threadkeep";
}

/** The address goes too, as it names a conversation, unless it is a link that signs somebody in. */
function clearTab() {
  sessionStorage.clear();
  if (!currentPlace().token) history.replaceState({ isSignedOut: true }, "", location.pathname);
}

export const currentPlace = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
export const linkTo = (place) => `#${new URLSearchParams(place)}`;

/** A value that survives a reload of this tab. */
export class Kept {
  #key;

  constructor(...key) {
    this.#key = JSON.stringify(key);
  }

  read() {
    return JSON.parse(sessionStorage.getItem(this.#key));
  }

  write(value) {
    // The page runs on until the next one has arrived.
    if (hasLeft) return;
    sessionStorage.removeItem(this.#key);
    try {
      if (value.length) sessionStorage.setItem(this.#key, JSON.stringify(value));
    } catch (error) {
      // A paste of megabytes is still sent; it only would not outlive a reload.
      if (error.name !== "QuotaExceededError") throw error;
    }
  }
}
