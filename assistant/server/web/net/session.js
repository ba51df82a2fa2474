// What the browser keeps: the token, and words that the server does not have yet.

const TOKEN = "threadkeep.token";
const signOuts = new BroadcastChannel("threadkeep.sign-out");
let hasLeft = false;

signOuts.onmessage = leave;

/** A tab stays whoever it began as, so one browser can be a user here and an agent there. */
export function storedToken() {
  const token = sessionStorage.getItem(TOKEN) ?? localStorage.getItem(TOKEN);
  if (token) sessionStorage.setItem(TOKEN, token);
  return token;
}

export function storeToken(token) {
  for (const storage of [sessionStorage, localStorage]) storage.setItem(TOKEN, token);
}

export function forgetToken() {
  if (localStorage.getItem(TOKEN) === sessionStorage.getItem(TOKEN)) localStorage.removeItem(TOKEN);
  sessionStorage.removeItem(TOKEN);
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
  signOuts.postMessage(null);
  leave();
}

function leave() {
  hasLeft = true;
  localStorage.removeItem(TOKEN);
  sessionStorage.clear();
  location.replace(location.pathname);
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
