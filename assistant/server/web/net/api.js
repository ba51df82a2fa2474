// The REST API. Addresses are relative, so the page also works under a proxy's path prefix.

const UNREACHABLE = { code: "unreachable", message: "The server cannot be reached." };

/** Emits `progress` whenever more of a file has been sent. */
export const uploadProgress = new EventTarget();

export class ApiError extends Error {
  constructor({ code, message }, status) {
    super(message);
    this.code = code;
    this.status = status;
  }

  /** Whether trying again may help. */
  get isTransient() {
    return this.code === UNREACHABLE.code || this.status >= 500;
  }

  get isSignedOut() {
    return this.code === "unauthorized" || this.code === "token_expired";
  }
}

/** A template tag that escapes ids: path`conversations/${id}`. */
export function path(parts, ...ids) {
  // A browser resolves "." and ".." in a path even when they are escaped, and would request another route.
  if (ids.some((id) => id === "." || id === "..")) {
    throw new ApiError({ code: "invalid_input", message: "A browser cannot address an id of dots." });
  }
  return String.raw(parts, ...ids.map(encodeURIComponent));
}

/** Returns a random id. `crypto.randomUUID` is not available on plain HTTP. */
export function newId() {
  return Array.from(crypto.getRandomValues(new Uint32Array(3)), (part) => part.toString(36)).join("");
}

/** Resolves to the request's result, or to `fallback` if the server answers 404. */
export function orIfNotFound(request, fallback) {
  return request.catch((error) => (error.status === 404 ? fallback : Promise.reject(error)));
}

export class Api {
  /** `user` is the user for whom an agent acts. It is not needed with a user's own token. */
  constructor(token, user) {
    this.token = token;
    this.user = user;
  }

  /** Tries to replace a token that the server has refused. Resolves to whether to try again with `token`. */
  async renew(_refused) {
    return false;
  }

  get(route, query) {
    return this.request("GET", route, { query });
  }

  post(route, json = {}) {
    return this.request("POST", route, { json });
  }

  patch(route, json) {
    return this.request("PATCH", route, { json });
  }

  delete(route, query) {
    return this.request("DELETE", route, { query });
  }

  /** Gets a file as a `Blob`. */
  file(route, signal) {
    return this.request("GET", route, { signal, responseType: "blob" });
  }

  /** Sends a request. It uses XMLHttpRequest, because `fetch` cannot report an upload's progress. */
  request(method, route, { query, json, file, onProgress, signal, responseType = "text" } = {}) {
    return new Promise((resolve, reject) => {
      const request = new XMLHttpRequest();
      request.open(method, `v1/${route}${query ? `?${new URLSearchParams(query)}` : ""}`);
      request.responseType = responseType;
      request.setRequestHeader("Authorization", asHeader(`Bearer ${this.token}`));
      if (this.user) request.setRequestHeader("X-User-Id", asHeader(this.user));
      if (json) request.setRequestHeader("Content-Type", "application/json");
      if (onProgress) request.upload.onprogress = (event) => onProgress(event.loaded / event.total);
      if (file)
        request.upload.addEventListener("progress", () =>
          uploadProgress.dispatchEvent(new Event("progress")),
        );
      signal?.addEventListener("abort", () => request.abort());
      request.onerror = request.onabort = () => reject(new ApiError(UNREACHABLE));
      request.onload = async () => {
        const { status, response } = request;
        const isJson = response && request.getResponseHeader("Content-Type")?.includes("json");
        const body = isJson
          ? JSON.parse(response instanceof Blob ? await response.text() : response)
          : response;
        if (status < 300) resolve(body);
        else
          reject(
            new ApiError(body.error ?? { code: "http", message: `The server answered ${status}.` }, status),
          );
      };
      request.send(file ?? JSON.stringify(json));
    });
  }
}

/** Encodes a header value as UTF-8, which the server expects. Browsers send each character as one byte. */
function asHeader(text) {
  return Array.from(new TextEncoder().encode(text), (byte) => String.fromCharCode(byte)).join("");
}
