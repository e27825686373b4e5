// One request at a time, which the user can cancel.

import { byId } from "./elements.js";

const UNREACHABLE = "the server did not answer. Check that qafeatures serve is still running";
/** A quick request ends before there is anything to cancel. */
const PATIENCE_MS = 500;

let latest = null;

/** The reply's JSON, or null if the request was cancelled or another took its place. */
export async function post(path, body, status) {
  latest?.abort();
  const mine = (latest = new AbortController());
  byId("status").textContent = status;
  byId("result").ariaBusy = true;
  const timer = setTimeout(() => (byId("cancel").hidden = false), PATIENCE_MS);
  const reply = await fetch(path, { method: "POST", body, signal: mine.signal })
    .then((response) => response.json())
    .catch(() => ({ error: UNREACHABLE }));
  clearTimeout(timer);
  if (latest === mine) {
    byId("cancel").hidden = true;
    byId("result").ariaBusy = false;
    byId("status").textContent = mine.signal.aborted ? "Cancelled." : "";
  }
  return mine.signal.aborted ? null : reply;
}

byId("cancel").addEventListener("click", () => {
  latest.abort();
  byId("question").focus();
});
