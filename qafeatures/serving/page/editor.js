// The passage's box. A browser lays out all of a textarea's text, which for a book stalls the page,
// so a long paste or a file is held here and the box shows only its start.
//
// The user's text is never lost: whatever replaces it can be undone, and it outlives a reload.

import { byId, count } from "./elements.js";

const LONGEST_EDITABLE = 50_000;
const PREVIEW = 2_000;

const box = byId("passage");
const note = byId("passage-note");
/** `{ text, files }`, where the box shows only the start. */
let held = null;
let replaced = null;
let isExample = true;
let isKept = true;

export const content = () => held ?? { text: box.value, files: [] };

/** `files` are `{ name, start, paged }`, with `start` in code points. */
export function replace(text, files = []) {
  replaced = isExample || !content().text ? replaced : content();
  byId("undo").hidden = replaced === null;
  isExample = false;
  held = files.length || text.length > LONGEST_EDITABLE ? { text, files } : null;
  box.readOnly = held !== null;
  box.value = held && text.length > PREVIEW ? `${text.slice(0, PREVIEW)}…` : text;
  box.scrollTop = 0;
  const names = files.map(({ name }) => `${name}. `).join("");
  const length = count(Array.from(text).length);
  note.textContent = held ? `${names}All ${length} characters will be searched. Clear to type.` : "";
  keep();
}

function keep() {
  isKept = store("passage", content());
}

/** For this tab alone, and only until it closes. False if it is too long, or storage is off. */
function store(key, value) {
  try {
    sessionStorage.removeItem(key);
    sessionStorage.setItem(key, JSON.stringify(value));
    return true;
  } catch {
    return false;
  }
}

function stored(key) {
  try {
    return JSON.parse(sessionStorage.getItem(key));
  } catch {
    return null;
  }
}

/** Whether the user had written anything before the page was reloaded. */
export function restore() {
  const [question, passage] = [stored("question"), stored("passage")];
  if (question !== null) byId("question").value = question;
  if (passage !== null) replace(passage.text, passage.files);
  return question !== null || passage !== null;
}

box.addEventListener("paste", (event) => {
  // These are the line ends that the box itself would give.
  const pasted = event.clipboardData.getData("text/plain").replace(/\r\n?/g, "\n");
  if (!pasted) return;
  const kept = [box.value.slice(0, box.selectionStart), box.value.slice(box.selectionEnd)];
  if (held && kept.join("")) {
    event.preventDefault();
    note.textContent = "This text cannot be edited here. To replace it, select it all or clear it.";
  } else if (held || isExample) {
    event.preventDefault();
    replace(pasted);
  } else if (kept.join(pasted).length > LONGEST_EDITABLE) {
    event.preventDefault();
    replace(kept.join(pasted));
  }
});

box.addEventListener("input", () => {
  isExample = false;
  note.textContent = "";
  keep();
});
byId("question").addEventListener("input", () => store("question", byId("question").value));
addEventListener("beforeunload", (event) => isKept || event.preventDefault());

byId("clear").addEventListener("click", () => {
  replace("");
  box.focus();
});
byId("undo").addEventListener("click", () => {
  const { text, files } = replaced;
  replaced = null;
  replace(text, files);
  box.focus();
});
