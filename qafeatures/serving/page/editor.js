// The passage's box. A browser lays out all of a textarea's text, which for a book stalls the page,
// so a long paste is held here and the box shows only its start.

import { byId, count } from "./elements.js";

const LONGEST_EDITABLE = 50_000;
const PREVIEW = 2_000;

const box = byId("passage");
const note = byId("passage-note");
let held = null;

export const passageText = () => held ?? box.value;

function hold(text) {
  held = text;
  box.readOnly = true;
  box.value = `${text.slice(0, PREVIEW)}…`;
  box.scrollTop = 0;
  const length = count(Array.from(text).length);
  note.textContent = `Only the start is shown. All ${length} characters will be read.`;
}

function clear() {
  held = null;
  box.readOnly = false;
  box.value = note.textContent = "";
}

box.addEventListener("paste", (event) => {
  // These are the line ends that the box itself would give.
  const pasted = event.clipboardData.getData("text/plain").replace(/\r\n?/g, "\n");
  if (!pasted) return;
  if (held !== null) clear();
  const whole = box.value.slice(0, box.selectionStart) + pasted + box.value.slice(box.selectionEnd);
  if (whole.length > LONGEST_EDITABLE) {
    event.preventDefault();
    hold(whole);
  }
});

box.addEventListener("input", () => (note.textContent = ""));

byId("clear").addEventListener("click", () => {
  clear();
  box.focus();
});
