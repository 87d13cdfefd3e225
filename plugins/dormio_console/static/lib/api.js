// The HTTP API, as one token sees it in one scope. URLs are relative, so the console works under any prefix.
import { after, words } from "./format.js";

// "body.label: String should have at most 200 characters"
const FIELD_FAULT = /\b(?:body|query)\.(?:[\w.]+\.)?(\w+): (?:(?:String|Input|List|Field) )?/g;

export class ApiError extends Error {
  constructor(status, code, message) {
    super(message);
    Object.assign(this, { status, code });
  }
}

/** An error of the API as a person should read it. `wait` is in seconds, if the server said when to try again. */
export function refusal(status, { code, message } = {}, wait = null) {
  message ??= status >= 502 ? "the server is not answering; try again in a moment" : `the server answered ${status}`;
  if (code === "invalid") message = message.replace(FIELD_FAULT, (_, name) => `${words(name)} `);
  if (code === "too_large") message = message.replace("the body", "this is too large: it");
  if (!/[.?!]$/.test(message)) message += ".";
  return new ApiError(status, code, wait > 0 ? `${message} Try again ${after(Number(wait))}.` : message);
}

export const newId = () => crypto.getRandomValues(new BigUint64Array(1))[0].toString(36);
export const timezone = () => Intl.DateTimeFormat().resolvedOptions().timeZone;

/** A template tag that escapes what it inserts: path`memories/${id}`. */
export const path = (strings, ...values) => String.raw({ raw: strings }, ...values.map(encodeURIComponent));

export function connect(token, scope, onUnauthorized) {
  async function send(method, route, { query, body, signal, key } = {}) {
    const given = Object.entries({ scope, ...query }).filter(([, value]) => value != null && value !== "");
    const headers = { Authorization: `Bearer ${token}`, ...(key && { "Idempotency-Key": key }) };
    if (body !== undefined && !(body instanceof Blob)) {
      headers["Content-Type"] = "application/json";
      body = JSON.stringify(body);
    }
    let response;
    try {
      response = await fetch(`api/v1/${route}?${new URLSearchParams(given)}`, { method, headers, body, signal });
    } catch (error) {
      if (signal?.aborted) throw error;
      throw new ApiError(0, "unreachable", "The server cannot be reached. Check that it is running.");
    }
    if (response.ok) return response;
    if (response.status === 401) onUnauthorized();
    const { error } = await response.json().catch(() => ({}));
    const waitingHelps = response.headers.get("X-Should-Retry") !== "false";
    throw refusal(response.status, error, waitingHelps && response.headers.get("Retry-After"));
  }

  async function json(method, route, options) {
    const response = await send(method, route, options);
    return response.status === 204 ? null : response.json();
  }

  return {
    get: (route, query) => json("GET", route, { query }),
    post: (route, body, query) => json("POST", route, { body, query }),
    patch: (route, body) => json("PATCH", route, { body }),
    delete: (route, query) => json("DELETE", route, { query }),
    download: async (route) => (await send("GET", route)).blob(),

    /** The items of a list's pages, until there are `most`. */
    async all(route, query, most = 5000) {
      const items = [];
      let cursor = null;
      do {
        const page = await json("GET", route, { query: { ...query, cursor, limit: 500 } });
        items.push(...page.items);
        cursor = page.next;
      } while (cursor && items.length < most);
      return items;
    },

    /** Server-sent events. EventSource can neither post nor send a token. */
    async *stream(route, body, signal) {
      yield* eventsOf(await send("POST", route, { body, signal }));
    },
    /** The same, once the server has taken the request. Sent again with the same `key`, it is done once. */
    begin: async (route, body, key) => eventsOf(await send("POST", route, { body, key })),
  };
}

async function* eventsOf(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const lines = (rest + chunk.value).split("\n");
    rest = lines.pop();
    for (const line of lines) if (line.startsWith("data:")) yield JSON.parse(line.slice(5));
  }
}
