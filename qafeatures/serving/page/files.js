// Dropped or chosen files. The server gives each one's text, and they become one passage.

import { replace } from "./editor.js";
import { byId, showError } from "./elements.js";
import { post } from "./server.js";

const BETWEEN = "\n\n";

async function open(chosen) {
  const [texts, files, faults] = [[], [], []];
  let start = 0;
  for (const file of chosen) {
    const found = await post(`text?name=${encodeURIComponent(file.name)}`, file, "Opening…");
    if (found === null) return;
    if (found.error) {
      faults.push(found.error.startsWith(file.name) ? found.error : `${file.name}: ${found.error}`);
      continue;
    }
    texts.push(found.text);
    files.push({ name: file.name, start, paged: found.paged });
    start += Array.from(found.text).length + BETWEEN.length;
  }
  showError(faults.length ? `Skipped ${faults.join("; ")}` : null);
  if (!files.length) return;
  replace(texts.join(BETWEEN), files);
  byId("result").hidden = true;
  byId("question").select();
  byId("question").focus();
}

const hasFiles = (event) => event.dataTransfer.types.includes("Files");

addEventListener("dragover", (event) => {
  if (!hasFiles(event)) return;
  event.preventDefault(); // or the browser would leave the page to show the file
  document.body.classList.add("dropping");
});
addEventListener("dragleave", () => document.body.classList.remove("dropping"));
addEventListener("drop", (event) => {
  if (!hasFiles(event)) return;
  event.preventDefault();
  document.body.classList.remove("dropping");
  open([...event.dataTransfer.files]);
});

byId("open").addEventListener("click", () => byId("files").click());
byId("files").addEventListener("change", ({ target }) => {
  open([...target.files]);
  target.value = "";
});
