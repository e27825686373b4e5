// Asking: from the form to the server, and on to the result or an error.

import { byId, showError } from "./elements.js";
import { showResult } from "./result.js";
import { Collection, request } from "./server.js";
import { current, isOpening, obstacle, restore, sources, upload } from "./sources.js";

/** A quick question ends before there is anything to cancel. */
const PATIENCE_MS = 500;

/** Stops the question in progress. */
let asking = null;
/** `{ about, collection }`: the server's copy of the text or files `about`. */
let sent = null;
/** The collection that the question in progress needs, even if the text changes meanwhile. */
let inUse = null;
/** The text or files that the result on the page is about. */
let answered = null;

function collection() {
  sent ??= { about: current(), collection: new Collection(upload()) };
  return sent.collection;
}

async function ask() {
  asking?.abort();
  const mine = (asking = new AbortController());
  const timer = setTimeout(() => (byId("cancel").hidden = false), PATIENCE_MS);
  byId("result").ariaBusy = true;
  const status = await answer(byId("question").value, mine.signal);
  clearTimeout(timer);
  if (asking !== mine) return;
  byId("cancel").hidden = true;
  byId("result").ariaBusy = false;
  byId("status").textContent = mine.signal.aborted ? "Cancelled." : status;
  markStaleResult();
}

/** Shows the result or an error, and gives the status line to leave. */
async function answer(question, signal) {
  if (!question.trim() && !obstacle()) return fail("type a question", "question");
  showError(null);
  byId("status").textContent = "Waiting for the files to open…";
  while (isOpening() && !signal.aborted) await changeOrAbort(signal);
  if (signal.aborted) return "";
  if (obstacle()) return fail(obstacle(), "passage");

  byId("status").textContent = "Reading…";
  const [began, about, asked] = [performance.now(), current(), collection()];
  inUse = asked;
  const line = await asked.ask("answer", { question }, signal);
  const first = line.top_answers?.[0]?.part ?? 0;
  const part = line.error ? line : await asked.ask("part", { question, part: first }, signal);
  if (asking.signal === signal) inUse = null;
  if (asked !== sent?.collection) asked.release(); // the text has changed meanwhile
  if (signal.aborted) return "";
  if (part.error) return fail(part.error);
  answered = about;
  showResult(question, line, part, (number) =>
    collection().ask("part", { question, part: number }),
  );
  nameTheReader();
  return `Read in ${((performance.now() - began) / 1000).toFixed(2)} s`;
}

function changeOrAbort(signal) {
  return new Promise((resolve) => {
    sources.addEventListener("change", resolve, { once: true });
    signal.onabort = resolve;
  });
}

function fail(cause, box) {
  answered = null;
  showError(cause);
  if (box) byId(box).focus();
  return "";
}

/** An answer fades while its text differs from the one on the page, and goes when there is none. */
function markStaleResult() {
  const isStale = answered !== current();
  byId("result").hidden = answered === null || current() === "";
  byId("stale").hidden = !isStale;
  byId("findings").inert = isStale;
}

/** The name is only a label, so nothing waits for it. If it fails, the next answer tries again. */
async function nameTheReader() {
  if (byId("reader").textContent) return;
  const { name } = await request("reader", { method: "GET" });
  if (name) byId("reader").textContent = `· ${name}`;
}

sources.addEventListener("change", () => {
  if (sent && sent.about !== current()) {
    if (sent.collection !== inUse) sent.collection.release();
    sent = null;
  }
  if (answered !== current() && byId("result").ariaBusy !== "true") byId("status").textContent = "";
  markStaleResult();
});
addEventListener("pagehide", () => sent?.collection.release());

byId("form").addEventListener("submit", async (event) => {
  event.preventDefault();
  await ask();
  byId("confidence").scrollIntoView({ block: "nearest" }); // on a phone it is below the form
});
byId("passage").addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) byId("form").requestSubmit();
});
byId("cancel").addEventListener("click", () => {
  asking.abort();
  byId("question").focus();
});

nameTheReader();
if (!restore()) ask();
