// Calls to the service. Paths are relative, so the console also works under a proxy's prefix.

export class Problem extends Error {
  constructor(status, document) {
    super(plainly(document.detail ?? `the service answered ${status}`));
    this.status = status;
    this.document = document;
    // Whether asking again may help. The status 0 stands for no answer at all.
    this.isPassing = status === 0 || status === 429 || status >= 500;
  }
}

// The service's advice is for programs and terminals. Here a parameter is an option, and the rest is of no use.
export const plainly = (message) => message
  .replace(/; PUT \/tables\/.* first$/, ", which the service has not been given")
  .replace(/^(since|until|at)(?=: cannot read)/, (name) => ({ since: "From", until: "To", at: "Around" })[name])
  .replace(/; [^;]*(?:\bcurl\b| --[a-z]|\b(?:GET|PUT|POST) \/)[^;]*/g, "")
  .replace(/(?<=[ (])\?([a-z_]+=)/g, "the option $1")
  .replace(/(?<= )--(retention|lateness|memory|budget)\b/g, "the $1");

export const session = {
  readOnly: false,
  get token() { return sessionStorage.getItem("token"); },
  set token(token) { token ? sessionStorage.setItem("token", token) : sessionStorage.removeItem("token"); },
};

// Gives the answer's content, parsed if it is JSON, and its ETag.
export async function request(method, path, { query = {}, body, headers = {} } = {}) {
  const given = Object.entries(query).flatMap(([name, values]) => [values].flat().map((value) => [name, value]));
  const search = new URLSearchParams(given.filter(([, value]) => value !== "" && value != null)).toString();
  const all = session.token ? { ...headers, Authorization: `Bearer ${session.token}` } : headers;
  const response = await fetch(search ? `${path}?${search}` : path, { method, body, headers: all, cache: "no-store" })
    .catch(() => { throw new Problem(0, { detail: "the service cannot be reached" }); });
  const text = await response.text();
  const isJson = text && response.headers.get("Content-Type")?.includes("json");
  if (!response.ok) throw new Problem(response.status, isJson ? parse(text) : {});
  return { content: isJson ? parse(text) : text, etag: response.headers.get("ETag") };
}

export const call = async (method, path, options) => (await request(method, path, options)).content;

export const get = (path, query) => call("GET", path, { query });

export const filePath = (name) => `chronicles/${name.split("/").map(encodeURIComponent).join("/")}`;

// A long integer, such as an id, would lose digits as a JavaScript number.
function parse(json) {
  return JSON.parse(json, (_, value, context) =>
    typeof value === "number" && !Number.isSafeInteger(value) && /^-?\d+$/.test(context?.source ?? "")
      ? BigInt(context.source)
      : value);
}

export function stringify(value, indent) {
  return JSON.stringify(value, (_, one) => (typeof one === "bigint" ? JSON.rawJSON(String(one)) : one), indent);
}

// Wraps a loader so that an answer that was overtaken by a later call is dropped.
// It gives false if it failed in a way that may pass.
export function latest(load, show, fail) {
  let turn = 0;
  return async (...args) => {
    const mine = ++turn;
    try {
      const answer = await load(...args);
      if (mine === turn) show(answer, ...args);
    } catch (error) {
      if (mine === turn) fail(error, ...args);
      return !error.isPassing;
    }
    return true;
  };
}
