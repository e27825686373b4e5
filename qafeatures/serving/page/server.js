// Requests to the server. Each gives the reply's JSON, or `{ error }`, and never throws.

const UNREACHABLE = "the server did not answer. Check that qafeatures serve is still running";
const GONE = 410;

export async function request(path, options = {}) {
  try {
    const response = await fetch(path, { method: "POST", ...options });
    return { ...(await response.json()), status: response.status };
  } catch {
    return { error: UNREACHABLE };
  }
}

/** The server's indexed copy of a text or some files. It is sent again if the server drops it. */
export class Collection {
  #body;
  #key = null;

  /** `body` is the JSON of the text or the files. */
  constructor(body) {
    this.#body = body;
  }

  /** `route` is "answer" or "part". */
  async ask(route, question, signal) {
    const body = JSON.stringify(question);
    const send = (key) =>
      request(`page/${route}`, { body, signal, headers: { "Collection-Key": key } });
    if (this.#key) {
      const reply = await send(this.#key);
      if (reply.status !== GONE) return reply;
    }
    const made = await request("page/collection", { body: this.#body, signal });
    if (made.error) return made;
    this.#key = made.key;
    return send(made.key);
  }

  /** Tells the server to forget its copy. The request outlives the tab. */
  release() {
    const headers = { "Collection-Key": this.#key };
    if (this.#key) request("page/collection", { method: "DELETE", headers, keepalive: true });
    this.#key = null;
  }
}
