export const byId = (id) => document.getElementById(id);

export const count = (number) => number.toLocaleString("en");

/** Strings among the children become text nodes, so nothing is ever parsed as HTML. */
export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** A fault that the user can mend, or none for null. */
export function showError(cause) {
  byId("error").hidden = cause === null;
  byId("error").textContent = cause?.replace(/\.?$/, ".") ?? "";
}
