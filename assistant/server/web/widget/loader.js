// Threadkeep's chat for your own site. This script draws the launcher, and opens the chat in a frame.
//
// It runs in the host's page as a classic script, so it imports nothing. It passes tokens to the frame, and
// keeps the frame's saved values, because browsers may deny storage to a frame of another site.

(() => {
  "use strict";

  /** `{ origins, visitors }`, which the server fills in. */
  const server = SERVER_SETTINGS;
  const script = document.currentScript;
  const complain = (problem) => console.error(`Threadkeep: ${problem}`);
  if (!script) return complain('load widget.js with a plain <script src> tag, without type="module".');
  if (window.Threadkeep?.signOut) return complain("widget.js is on this page twice.");

  const frameUrl = new URL("widget", script.src);
  const PREFIX = `threadkeep.widget ${frameUrl} `;
  const ANSWER_MS = 10_000;
  const FULL_SCREEN = "(max-width: 520px), (max-height: 480px)";
  const STYLES = `
    :host { all: initial !important; position: fixed !important; z-index: 2147483000 !important; }
    :host::before, :host::after, [hidden] { display: none !important; }
    * { box-sizing: border-box; }
    div { direction: ltr; font: 14px/1.5 system-ui, sans-serif; }
    button { border: 0; font: inherit; cursor: pointer; }
    :focus-visible { outline: 2px solid #fff; box-shadow: 0 0 0 4px #1c2321; }
    .launcher {
      position: fixed; right: 20px; bottom: 20px; display: grid; place-items: center;
      width: 56px; height: 56px; padding: 0; border-radius: 50%; background: var(--brand); color: #fff;
      color: oklch(from var(--brand) clamp(0, (0.7 - l) * 1000, 1) 0 0); filter: drop-shadow(0 4px 10px #0004);
    }
    svg { width: 26px; fill: none; stroke: currentColor; stroke-width: 1.9; stroke-linecap: round; stroke-linejoin: round; }
    .unread {
      position: absolute; top: -4px; right: -4px; min-width: 22px; border: 2px solid #fff; border-radius: 11px;
      padding: 0 4px; background: #c62f25; color: #fff; font: 600 12px/18px system-ui, sans-serif;
    }
    .panel {
      position: fixed; right: 20px; bottom: 88px; width: 400px; height: min(660px, 100dvh - 108px);
      overflow: hidden; border-radius: 16px; background: light-dark(#fff, #16191b);
      color: light-dark(#1c2321, #e6e9e8); box-shadow: 0 0 0 1px #8883, 0 12px 40px #0003;
    }
    iframe, .notice { position: absolute; inset: 0; width: 100%; height: 100%; border: 0; }
    .notice { display: grid; place-content: center; justify-items: center; gap: 12px; background: inherit; }
    .notice button { padding: 8px 16px; border-radius: 8px; background: #8882; color: inherit; }
    @media ${FULL_SCREEN} {
      .panel { inset: var(--top, 0) 0 auto; width: auto; height: var(--height, 100dvh); border-radius: 0; }
      .launcher[aria-expanded="true"] { display: none; }
    }
    @media print { :host { display: none !important; } }`;
  const ICONS = {
    open: "M6 4h12a3 3 0 0 1 3 3v7a3 3 0 0 1-3 3h-6l-5 4v-4H6a3 3 0 0 1-3-3V7a3 3 0 0 1 3-3z",
    close: "M6 9.5l6 6 6-6",
  };

  const { title = "Chat", greeting = "How can we help?", token: functionName } = script.dataset;
  const look = { title, greeting, accent: chosenAccent(), theme: chosenTheme() };
  const isAllowed = [frameUrl.origin, ...server.origins].includes(location.origin);
  const fullScreen = matchMedia(FULL_SCREEN);

  let tokenFunction = functionName ? namedFunction : null;
  let isOpen = false;
  let unread = 0;
  /** `{ element, port }` once the chat is loaded. */
  let frame = null;

  const iconPath = document.createElementNS("http://www.w3.org/2000/svg", "path");
  const icon = document.createElementNS(iconPath.namespaceURI, "svg");
  icon.setAttribute("viewBox", "0 0 24 24");
  icon.append(iconPath);
  const badge = make("span", { className: "unread" });
  const launcher = make("button", { className: "launcher", onclick: () => show(!isOpen) }, icon, badge);
  const status = make("span", { role: "status" });
  const closeButton = make("button", { onclick: () => show(false) }, "Close");
  const notice = make("div", { className: "notice" }, status, closeButton);
  const panel = make("div", { className: "panel", role: "dialog", ariaLabel: title }, notice);
  const root = make("div", {}, launcher, panel);

  function make(tag, properties, ...children) {
    const element = Object.assign(document.createElement(tag), properties);
    element.append(...children);
    return element;
  }

  function chosenAccent() {
    const { accent } = script.dataset;
    if (accent && CSS.supports("color", accent)) return accent;
    if (accent) complain(`data-accent="${accent}" is no CSS colour.`);
    return "#0f766e";
  }

  function chosenTheme() {
    const { theme } = script.dataset;
    if (theme === "light" || theme === "dark") return theme;
    if (theme) complain('data-theme must be "light" or "dark".');
    return "light dark";
  }

  /** Calls the function that `data-token` names. It is looked up late, so a later script may define it. */
  function namedFunction() {
    if (typeof window[functionName] === "function") return window[functionName]();
    throw new Error("data-token must be the name of a function on `window`");
  }

  /** Returns `use(storage)`, or null if the browser refuses. */
  function withStorage(name, use) {
    try {
      return use(window[name]);
    } catch {
      return null;
    }
  }

  function save(key, value, name = "localStorage") {
    withStorage(name, (all) => (value ? all.setItem(PREFIX + key, value) : all.removeItem(PREFIX + key)));
  }

  function savedValues(name = "localStorage") {
    return withStorage(name, (all) => {
      const ours = Object.keys(all).filter((key) => key.startsWith(PREFIX));
      return Object.fromEntries(ours.map((key) => [key.slice(PREFIX.length), all.getItem(key)]));
    });
  }

  function draw() {
    root.hidden = !tokenFunction && !server.visitors;
    panel.hidden = !isOpen;
    badge.hidden = isOpen || !unread;
    badge.textContent = unread;
    iconPath.setAttribute("d", isOpen ? ICONS.close : ICONS.open);
    launcher.ariaExpanded = isOpen;
    launcher.ariaLabel = badge.hidden ? title : `${title}, ${unread} unread`;
  }

  function show(shouldOpen, takesFocus = true) {
    if (!isAllowed || shouldOpen === isOpen) return;
    if (root.hidden) return complain("there is no token function, and anonymous visitors are off.");
    const hadFocus = panel.matches(":focus-within") || root.getRootNode().activeElement === frame?.element;
    isOpen = shouldOpen;
    save("open", isOpen, "sessionStorage");
    draw();
    if (isOpen && !frame) load(takesFocus);
    else frame?.port?.postMessage({ type: "shown", isOpen, takesFocus });
    if (isOpen && takesFocus) frame.element.focus();
    if (!isOpen && hadFocus) launcher.focus();
  }

  function load(takesFocus) {
    const element = make("iframe", { src: frameUrl, title, allow: "clipboard-write" });
    const loaded = (frame = { element, port: null });
    element.onload = () => {
      const { port1, port2 } = new MessageChannel();
      loaded.port = port1;
      port1.onmessage = ({ data }) => frame === loaded && receive(data, port1);
      const start = {
        type: "start",
        look,
        isOpen,
        takesFocus,
        saved: savedValues(),
        visitors: server.visitors,
      };
      element.contentWindow.postMessage(start, frameUrl.origin, [port2]);
      // A frame that was blocked, or got an error page, reports that it has loaded too.
      setTimeout(() => frame === loaded && !notice.hidden && giveUp(), ANSWER_MS);
    };
    status.textContent = "Loading…";
    notice.hidden = false;
    panel.prepend(element);
  }

  function unload() {
    frame?.element.remove();
    frame = null;
    unread = 0;
    draw();
  }

  function giveUp() {
    complain(`${frameUrl} did not load. Is the server up, and does this page's frame-src allow it?`);
    status.textContent = "The chat is not available right now.";
    unload();
  }

  /** Starts the chat afresh, which asks who the user is. While it is closed, only if an answer is expected. */
  function reload() {
    unload();
    if (root.hidden) isOpen = false;
    else if (isOpen || savedValues()?.expecting) load(false);
    draw();
  }

  function receive(message, port) {
    switch (message.type) {
      case "ready":
        notice.hidden = true;
        return;
      case "token":
        return askForToken().then((answer) => port.postMessage({ ...message, ...answer }));
      case "save":
        return save(message.key, message.value);
      case "unread":
        unread = message.count;
        return draw();
      case "close":
        return show(false);
      case "reload":
        return reload();
      case "signed-out":
        show(false);
        return unload();
      case "problem":
        return complain(message.text);
    }
  }

  /** Resolves to `{ token }`, which is null if nobody is signed in, or to `{ problem }`. */
  async function askForToken() {
    try {
      const asked = tokenFunction ? tokenFunction() : null;
      const late = new Promise((_, reject) => setTimeout(reject, ANSWER_MS, "no answer in 10 seconds"));
      const answer = await Promise.race([asked, late]);
      const token = answer?.token === undefined ? answer : answer.token;
      if (token === null || (typeof token === "string" && token.startsWith("tkt_"))) return { token };
      throw new Error("return a token from POST /v1/tokens (never the service key), or null for nobody");
    } catch (error) {
      return { problem: `the token function failed: ${error?.message ?? error}` };
    }
  }

  /** Fits the full-screen chat above a phone's keyboard, which covers a fixed element without moving it. */
  function fitViewport() {
    const isZoomed = visualViewport.scale > 1.01;
    panel.style.setProperty("--top", isZoomed ? "" : `${visualViewport.offsetTop}px`);
    panel.style.setProperty("--height", isZoomed ? "" : `${visualViewport.height}px`);
  }

  function mount() {
    const host = document.createElement("threadkeep-widget");
    const shadow = host.attachShadow({ mode: "open" });
    // Unlike a <style> element, a constructed sheet needs no leave from the page's content policy.
    shadow.adoptedStyleSheets = [new CSSStyleSheet()];
    shadow.adoptedStyleSheets[0].replaceSync(STYLES);
    root.style.setProperty("--brand", look.accent);
    root.style.colorScheme = look.theme;
    shadow.append(root);
    // Beside the body, whose layout and transforms would move it, and which some frameworks replace.
    document.documentElement.append(host);

    for (const type of ["resize", "scroll"]) visualViewport.addEventListener(type, fitViewport);
    addEventListener("storage", ({ key, newValue: value, storageArea }) => {
      if (!key?.startsWith(PREFIX) || storageArea !== localStorage) return;
      frame?.port?.postMessage({ type: "saved", key: key.slice(PREFIX.length), value });
    });
    // The back-forward cache would show the chat as it was, whoever is signed in by then.
    addEventListener("pagehide", ({ persisted }) => persisted && unload());
    addEventListener("pageshow", ({ persisted }) => persisted && resume());
    resume();
  }

  /** Opens the chat if it was open on the page before, unless it would cover this one. */
  function resume() {
    isOpen = Boolean(savedValues("sessionStorage")?.open) && !fullScreen.matches;
    reload();
  }

  window.Threadkeep = {
    open: () => show(true),
    close: () => show(false),

    /** Says that the user has changed. Without a function, the one that `data-token` names is asked. */
    identify(given = namedFunction) {
      if (typeof given !== "function") throw new TypeError("Threadkeep.identify takes a token function.");
      tokenFunction = given;
      if (isAllowed) reload();
    },

    /** Closes the chat, and removes all that it keeps in this browser. */
    signOut() {
      show(false);
      tokenFunction = null;
      unload();
      for (const key of Object.keys(savedValues() ?? {})) save(key, null);
    },
  };

  if (!isAllowed) return complain(`add ${location.origin} to THREADKEEP_ALLOWED_ORIGINS on the server.`);
  if (!tokenFunction && !server.visitors) {
    console.warn("Threadkeep: the chat is hidden until data-token or Threadkeep.identify gives it tokens.");
  }
  mount();
})();
