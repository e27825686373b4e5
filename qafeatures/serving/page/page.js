// Asking: from the form to the server, and on to the result or an error.

import { content, restore } from "./editor.js";
import { byId, showError } from "./elements.js";
import "./files.js";
import { showResult } from "./result.js";
import { post } from "./server.js";

const CANDIDATES = 5;

const reader = fetch("reader").then((response) => response.json());

async function ask() {
  // The result is drawn on this copy, since the user may go on typing.
  const { text: passage, files } = content();
  const question = byId("question").value;
  if (!passage.trim()) return fail("paste a passage, or drop files here", "passage");
  if (!question.trim()) return fail("type a question about the passage", "question");
  showError(null);
  const began = performance.now();
  const body = JSON.stringify({ passage, question });
  const { threshold } = await reader;
  const line = await post(`marks?top_k=${CANDIDATES}`, body, "Reading…");
  if (line === null) return;
  if (line.error) return fail(line.error);
  byId("status").textContent = `Read in ${((performance.now() - began) / 1000).toFixed(2)} s`;
  showResult({ passage, question, files }, line, threshold);
}

function fail(cause, box) {
  byId("status").textContent = "";
  byId("result").hidden = true;
  showError(cause[0].toUpperCase() + cause.slice(1));
  if (box) byId(box).focus();
}

byId("form").addEventListener("submit", async (event) => {
  event.preventDefault();
  await ask();
  byId("confidence").scrollIntoView({ block: "nearest" }); // on a phone it is below the form
});

byId("passage").addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) byId("form").requestSubmit();
});

if (!restore()) ask();
byId("reader").textContent = `· ${(await reader).name}`;
