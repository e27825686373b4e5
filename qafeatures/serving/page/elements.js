// What every part of the page shares: making elements, and wording numbers and places.

export const byId = (id) => document.getElementById(id);

export const count = (number) => number.toLocaleString("en");

/** "1 file", "2,000 files". */
export const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

/** Strings among the children become text nodes, so nothing is ever parsed as HTML. */
export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** "page 3", "paragraph 12" or "line 40", whichever the document counts in. */
export function placeOf(located) {
  const unit = ["page", "paragraph", "line"].find((each) => located[each]);
  return `${unit} ${count(located[unit])}`;
}

/** Shows a fault that the user can mend, as a sentence. Null hides it. */
export function showError(cause) {
  byId("error").hidden = cause === null;
  byId("error").textContent = cause
    ? cause[0].toUpperCase() + cause.slice(1).replace(/\.?$/, ".")
    : "";
}
