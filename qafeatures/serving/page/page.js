// Asking: from the form to the server, and on to the result or an error.

import { passageText } from "./editor.js";
import { byId } from "./elements.js";
import { showResult } from "./result.js";

const CANDIDATES = 5;
const UNREACHABLE = "the server did not answer. Check that qafeatures serve is still running";

let latest = null;

async function ask() {
  latest?.abort();
  const { signal } = (latest = new AbortController());
  // The result is drawn on this copy, since the user may go on typing.
  const request = { passage: passageText(), question: byId("question").value };
  const began = performance.now();
  byId("status").textContent = "Reading…";
  byId("error").hidden = true;
  byId("result").ariaBusy = true;
  const body = JSON.stringify(request);
  const line = await fetch(`marks?top_k=${CANDIDATES}`, { method: "POST", body, signal })
    .then((response) => response.json())
    .catch(() => ({ error: UNREACHABLE }));
  if (signal.aborted) return;
  byId("result").ariaBusy = false;
  if (line.error) return showError(line.error);
  byId("status").textContent = `Read in ${((performance.now() - began) / 1000).toFixed(2)} s`;
  showResult(request, line);
}

function showError(cause) {
  byId("status").textContent = "";
  byId("result").hidden = true;
  byId("error").hidden = false;
  byId("error").textContent = cause[0].toUpperCase() + cause.slice(1).replace(/\.?$/, ".");
}

byId("form").addEventListener("submit", async (event) => {
  event.preventDefault();
  await ask();
  byId("confidence").scrollIntoView({ block: "nearest" }); // on a phone it is below the form
});

byId("passage").addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) byId("form").requestSubmit();
});

ask();
const { name } = await (await fetch("reader")).json();
byId("reader").textContent = `· ${name}`;
