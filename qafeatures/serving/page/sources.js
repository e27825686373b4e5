// What the questions are about: the typed text, or a list of files.
//
// The user's text is never lost. Files only set it aside, every step can be undone, and all of it
// outlives a reload. Whatever changes it fires "change" on `sources`.

import { byId, count, counted, element, showError } from "./elements.js";
import { request } from "./server.js";

// The server's limits. The text has less than a whole request, which also names the skipped files.
const MAX_PASSAGE_CHARACTERS = 2_000_000;
const MAX_FILES = 10_000;
const MAX_FILE_BYTES = 32_000_000;
const MAX_TEXT_BYTES = 30_000_000;
/** Laying out a longer text would stall the page, so the box shows only its start. */
const LONGEST_EDITABLE = 50_000;
const PREVIEW = 2_000;
/** More than this does not fit in the tab's storage. */
const MAX_STORED_BYTES = 5_000_000;
/** While files open, the list is redrawn this often. After each of thousands would be too slow. */
const REFRESH_MS = 250;

const USE_ASK = "Use qafeatures ask --file";
const TOO_MANY = `the page takes up to ${count(MAX_FILES)} files. ${USE_ASK}`;
const TOO_LARGE = `over the page's limit of ${MAX_FILE_BYTES / 1e6} MB. ${USE_ASK}`;
const NO_ROOM = `no room, as the page searches up to ${MAX_TEXT_BYTES / 1e6} MB of text. ${USE_ASK}`;
const UNREADABLE = "the browser could not read it";

export const sources = new EventTarget();

const box = byId("passage");
const EXAMPLE = box.value;

/**
 * It is replaced and never altered, so that Undo can keep it. Each of the files has a `path`, and
 * either a `file` that is still to be opened, a `document` with its size in `bytes`, or a `fault`.
 */
let state = { text: EXAMPLE, files: [] };
const earlier = [];
const undone = [];
/** The drops whose folders are still being listed. */
let listing = 0;
/** `{ entry, stop }` for the file that the server is opening. */
let opening = null;
let refreshTimer = null;
let isStored = true;

/** What a question would be asked of: the list of files, or else the text. */
export const current = () => (state.files.length ? state.files : state.text);

export const isOpening = () => listing > 0 || state.files.some(({ file }) => file);

/** Why there is nothing to ask about, or null. */
export function obstacle() {
  if (!state.files.length) return state.text.trim() ? null : "paste a passage, or drop files here";
  return faults().every(Boolean) ? "none of the files has text to search" : null;
}

/** The JSON that the server makes a collection of. */
export function upload() {
  if (!state.files.length) return JSON.stringify({ text: state.text });
  const files = faults().map((fault, number) => {
    const { path, document } = state.files[number];
    return fault ? { path, fault } : { path, document };
  });
  return JSON.stringify({ files });
}

/** For each file, why it is skipped, if it is. Removing one file may make room for another. */
function faults() {
  let room = MAX_TEXT_BYTES;
  return state.files.map(({ fault, bytes = 0 }) => {
    if (bytes > room) return NO_ROOM;
    room -= bytes;
    return fault;
  });
}

// Changing it

function change(changes) {
  // The example is not the user's, so Undo does not lead back to it.
  const before = state.text === EXAMPLE ? { ...state, text: "" } : state;
  if (before.text || before.files.length || changes.files) earlier.push(before);
  undone.length = 0;
  show({ ...before, ...changes });
}

function show(next) {
  state = next;
  box.readOnly = state.text.length > LONGEST_EDITABLE;
  box.value = box.readOnly ? `${state.text.slice(0, PREVIEW)}…` : state.text;
  box.scrollTop = 0;
  // Rows that stay are not moved, since that would lose the keyboard's focus and the scrolling.
  const wanted = new Set(state.files.map(rowOf));
  const list = byId("file-list");
  for (const row of [...list.children]) if (!wanted.has(row)) row.remove();
  let place = list.firstChild;
  for (const row of wanted) {
    if (row === place) place = row.nextSibling;
    else list.insertBefore(row, place);
  }
  showError(null);
  refresh();
}

/** After any change, and as files open. */
function refresh() {
  clearTimeout(refreshTimer);
  refreshTimer = null;
  const hasFiles = state.files.length > 0;
  const skipped = faults();
  state.files.forEach((entry, number) => describe(entry, skipped[number]));
  box.hidden = byId("passage-label").hidden = hasFiles;
  byId("file-box").hidden = byId("files-label").hidden = !hasFiles;
  byId("undo").hidden = !earlier.length;
  byId("redo").hidden = !undone.length;
  byId("passage-note").textContent = hasFiles ? filesNote(skipped) : textNote();
  store();
  openNextFile();
  sources.dispatchEvent(new Event("change"));
}

function textNote() {
  if (state.text === EXAMPLE)
    return "A model-written example. Paste over it, or drop files or folders here.";
  if (!box.readOnly) return "";
  const length = Array.from(state.text).length;
  return length > MAX_PASSAGE_CHARACTERS
    ? `This text has ${count(length)} characters, over the limit of ${count(MAX_PASSAGE_CHARACTERS)}. Save it as a file, and drop that here.`
    : `All ${count(length)} characters will be searched. Clear to type.`;
}

function filesNote(skipped) {
  const total = state.files.length;
  const waiting = state.files.filter(({ file }) => file).length;
  if (waiting) return `Opening ${counted(waiting, "file")}…`;
  const left = skipped.filter(Boolean).length;
  const ready = left < total ? counted(total - left, "file") : "No file";
  const aside = state.text.trim() ? " Your own text comes back when the files are removed." : "";
  return `${ready} will be searched${left ? `, and ${count(left)} skipped` : ""}.${aside}`;
}

// The list of files

const rows = new WeakMap();

function rowOf(entry) {
  if (!rows.has(entry)) {
    const name = element("bdi", {}, entry.path);
    const properties = { type: "button", className: "quiet", ariaLabel: `Remove ${entry.path}` };
    const button = element("button", { ...properties, onclick: () => remove(entry) }, "Remove");
    rows.set(entry, element("li", {}, name, element("small", {}), button));
  }
  return rows.get(entry);
}

function describe(entry, fault) {
  const { file, document, size } = entry;
  let [kind, note] = ["", size];
  if (file) [kind, note] = ["waiting", "Opening…"];
  else if (fault) [kind, note] = ["skipped", `Skipped: ${fault}`];
  else if (document.warning) [kind, note] = ["incomplete", `${size}, but ${document.warning}`];
  const row = rowOf(entry);
  if (row.children[1].textContent === note) return;
  row.className = kind;
  row.children[1].textContent = note;
}

function remove(entry) {
  const row = rowOf(entry);
  const neighbour = (row.nextSibling ?? row.previousSibling)?.querySelector("button");
  change({ files: state.files.filter((other) => other !== entry) });
  (neighbour ?? box).focus();
}

/**
 * Adds `{ path, file }`s or `{ path, fault }`s. The same file is listed only once, a skipped one is
 * tried again, and a different file with a listed name gets a number.
 */
function add(found) {
  const listed = new Map(state.files.map((entry) => [entry.path, entry]));
  for (const { path, file, fault } of found) {
    const stamp = file && `${file.size} ${file.lastModified}`;
    const isAnother = (other) => other && !other.fault && other.stamp !== stamp;
    let unique = path;
    for (let copy = 2; isAnother(listed.get(unique)); copy++) {
      unique = path.replace(/(\.[^./]+)?(\.gz)?$/, ` (${copy})$&`);
    }
    if (listed.get(unique)?.document) continue;
    const cause = file?.size > MAX_FILE_BYTES ? TOO_LARGE : fault;
    listed.set(unique, cause ? { path: unique, fault: cause } : { path: unique, file, stamp });
  }
  if (listed.size > MAX_FILES) return showError(TOO_MANY);
  change({ files: [...listed.values()] });
  byId("question").focus();
  byId("question").select();
}

/** The server gives each file's text, one file at a time. */
async function openNextFile() {
  if (opening && !state.files.includes(opening.entry)) opening.stop.abort();
  const entry = state.files.find(({ file }) => file);
  if (opening || !entry) return;
  const stop = new AbortController();
  opening = { entry, stop };
  const path = `page/file?name=${encodeURIComponent(entry.file.name)}`;
  const { error, status, ...document } = await entry.file.arrayBuffer().then(
    (body) => request(path, { body, signal: stop.signal }),
    () => ({ error: UNREADABLE }),
  );
  opening = null;
  // One that was removed meanwhile stays unopened, in case Undo brings it back.
  if (!stop.signal.aborted) {
    delete entry.file;
    Object.assign(entry, error ? { fault: error } : { document, ...measure(entry.path, document) });
  }
  if (!isOpening()) return refresh();
  refreshTimer ??= setTimeout(refresh, REFRESH_MS);
  openNextFile();
}

function measure(path, document) {
  const size =
    document.unit === "page"
      ? counted(document.breaks.length + 1, "page")
      : counted(document.text.replace(/[\udc00-\udfff]/g, "").length, "character");
  return { size, bytes: new Blob([JSON.stringify({ path, document })]).size + 1 };
}

// Dropped and chosen files

const isHidden = (name) => name.startsWith(".");
const byPath = (a, b) => (a.path < b.path ? -1 : 1);

/** Gathers the files under a dropped folder. Like `qafeatures ask`, it leaves hidden ones out. */
async function walk(entry, found) {
  const path = entry.fullPath.slice(1);
  try {
    if (entry.isFile) return found.push({ path, file: await new Promise(entry.file.bind(entry)) });
    const folder = entry.createReader();
    let children; // they come a hundred or so at a time
    while ((children = await new Promise(folder.readEntries.bind(folder))).length) {
      for (const child of children) {
        if (!isHidden(child.name) && found.length <= MAX_FILES) await walk(child, found);
      }
    }
  } catch {
    found.push({ path, fault: UNREADABLE });
  }
}

const filesOfFolder = (path, found) =>
  found.length ? found.sort(byPath) : [{ path, fault: "a folder with no files" }];

async function filesOf(item) {
  const [entry, file] = [item.webkitGetAsEntry(), item.getAsFile()];
  if (!entry?.isDirectory) return [{ path: file.name, file }];
  const found = [];
  await walk(entry, found);
  return filesOfFolder(entry.name, found);
}

const carriesFiles = (event) => event.dataTransfer.types.includes("Files");

addEventListener("dragover", (event) => {
  if (!carriesFiles(event)) return;
  event.preventDefault(); // or the browser would leave the page to show the file
  document.body.classList.add("dropping");
});
addEventListener("dragleave", () => document.body.classList.remove("dropping"));
addEventListener("drop", async (event) => {
  if (!carriesFiles(event)) return;
  event.preventDefault();
  document.body.classList.remove("dropping");
  const items = [...event.dataTransfer.items].filter(({ kind }) => kind === "file");
  listing++;
  const found = await Promise.all(items.map(filesOf)).finally(() => listing--);
  add(found.flat());
  refresh();
});

byId("add-files").addEventListener("click", () => byId("files").click());
byId("files").addEventListener("change", ({ target }) => {
  if (target.files.length) add([...target.files].map((file) => ({ path: file.name, file })));
  target.value = "";
});
byId("add-folder").addEventListener("click", () => byId("folder").click());
byId("folder").addEventListener("change", ({ target }) => {
  const all = [...target.files].map((file) => ({ path: file.webkitRelativePath, file }));
  const visible = all.filter(({ path }) => !path.split("/").slice(1).some(isHidden));
  if (all.length) add(filesOfFolder(all[0].path.split("/")[0], visible));
  target.value = "";
});

// The text's box

box.addEventListener("input", () => {
  state = { ...state, text: box.value };
  undone.length = 0;
  refresh();
});

box.addEventListener("paste", (event) => {
  // These are the line ends that the box itself would give.
  const pasted = event.clipboardData.getData("text/plain").replace(/\r\n?/g, "\n");
  if (!pasted) return;
  const kept = [box.value.slice(0, box.selectionStart), box.value.slice(box.selectionEnd)];
  if (box.readOnly && kept.join("")) {
    event.preventDefault();
    byId("passage-note").textContent =
      "This text cannot be edited here. To replace it, select it all or clear it.";
  } else if (box.readOnly || state.text === EXAMPLE) {
    event.preventDefault();
    change({ text: pasted });
  } else if (kept.join(pasted).length > LONGEST_EDITABLE) {
    event.preventDefault();
    change({ text: kept.join(pasted) });
  }
});

byId("clear").addEventListener("click", () => {
  change(state.files.length ? { files: [] } : { text: "" });
  box.focus();
});

for (const [id, from, to] of [
  ["undo", earlier, undone],
  ["redo", undone, earlier],
]) {
  byId(id).addEventListener("click", () => {
    to.push(state);
    show(from.pop());
    if (!from.length) byId(id === "undo" ? "redo" : "undo").focus(); // this button has gone
  });
}

// The tab's storage, which lasts until the tab closes

/** Whether it was stored. It may be too long, or storage may be off. Undefined removes it. */
function storeItem(key, value) {
  try {
    sessionStorage.removeItem(key);
    if (value !== undefined) sessionStorage.setItem(key, JSON.stringify(value));
    return value !== undefined;
  } catch {
    return false;
  }
}

function storedItem(key) {
  try {
    return JSON.parse(sessionStorage.getItem(key));
  } catch {
    return null;
  }
}

function store() {
  if (state.text === EXAMPLE) return;
  const fits =
    !isOpening() && state.files.reduce((sum, { bytes = 0 }) => sum + bytes, 0) < MAX_STORED_BYTES;
  storeItem("files"); // the text, which may exist nowhere else, has the first claim on the space
  const hasText = storeItem("text", state.text);
  isStored = storeItem("files", fits ? state.files : undefined) && hasText;
}

/** Brings back what the user had before a reload, and says whether there was any. */
export function restore() {
  const [question, text, files] = ["question", "text", "files"].map(storedItem);
  if (question !== null) byId("question").value = question;
  show({ text: text ?? EXAMPLE, files: files ?? [] });
  return question !== null || text !== null;
}

byId("question").addEventListener("input", () => storeItem("question", byId("question").value));
addEventListener("beforeunload", (event) => isStored || event.preventDefault());
