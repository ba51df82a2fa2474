// Starts the page as whoever is signed in: a user gets the chat, and an agent the support desk.

import { ChatApp } from "./chat/app.js";
import { DeskApp } from "./desk/app.js";
import { applyTheme } from "./lib/theme.js";
import { Api, ApiError } from "./net/api.js";
import { reportApiErrors } from "./net/errors.js";
import { keepPlace, returnToPlace } from "./net/place.js";
import {
  discardToken,
  openSession,
  revokeSignedOutTokens,
  stopSharingToken,
  storedToken,
  storeTokenFromLink,
  takeNewSignIn,
} from "./net/session.js";
import { signInEnded, signInForm, unreachable } from "./sign-in.js";

const RETRY_MS = 3000;
const NOT_REVOKED =
  "You are signed out here. The server could not be told, and will be as soon as it answers.";

/** Revokes the signed-out tokens, retrying in the background. Resolves to whether the first try succeeded. */
async function finishSigningOut() {
  const isDone = await revokeSignedOutTokens();
  if (!isDone) setTimeout(finishSigningOut, RETRY_MS);
  return isDone;
}

async function start(notice) {
  const token = storedToken();
  if (!token) return document.body.replaceChildren(signInForm(notice));
  const api = new Api(token);
  try {
    const me = await api.get("me");
    if (me.kind === "service") {
      discardToken(token);
      return document.body.replaceChildren(signInForm("A link takes a token, never the service key."));
    }
    const isNewSignIn = takeNewSignIn();
    if (me.kind === "user") {
      if (isNewSignIn) returnToPlace(me.user);
      keepPlace(me.user);
    }
    new (me.kind === "agent" ? DeskApp : ChatApp)(api, me).mount(document.body);
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    if (error.isSignedOut) {
      // An expired token stays, so that a new tab explains it too and does not ask a customer for a key.
      if (error.code !== "token_expired") stopSharingToken(token);
      return document.body.replaceChildren(signInEnded(error));
    }
    document.body.replaceChildren(unreachable(error));
    setTimeout(start, RETRY_MS);
  }
}

reportApiErrors(() => location.reload());
addEventListener("hashchange", () => storeTokenFromLink() && location.reload());

applyTheme();
openSession();
storeTokenFromLink();
start((await finishSigningOut()) ? "" : NOT_REVOKED);
