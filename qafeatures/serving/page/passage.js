// Draws one part of a text, with its file's name, its pages, an answer and a feature's marks.

import { byId, count, element, placeOf } from "./elements.js";

const LONGEST_GAP = 200;
const GRAPHEMES = new Intl.Segmenter();

export class PassageView {
  #part;
  #characters;
  #tokens;

  /** `part` is the server's reply to "page/part". */
  constructor(part) {
    this.#part = part;
    // The server counts code points, and a string's own indices count an emoji twice.
    this.#characters = Array.from(part.text);
    this.#tokens = part.marks.tokens;
  }

  /** Marks `span`, if it lies in this part. `drawToken(token, word)` gives a token's nodes. */
  draw(span, drawToken) {
    const { number, start: offset } = this.#part;
    const [from, to] = span?.part === number ? [span.start - offset, span.end - offset] : [0, 0];
    const [tokens, pages] = [this.#tokens, [...this.#part.pages]];
    const text = element("div", {}, this.#gap(0, tokens[0]?.[0] ?? this.#characters.length));
    const mark = element("mark", {});
    for (let token = 0, last; token < tokens.length; token = last + 1) {
      for (last = token; last + 1 < tokens.length && this.#joined(last);) last++;
      const [start, end] = [tokens[token][0], tokens[last][1]];
      const inside = end > from && start < to;
      const holder = inside && mark.parentNode ? mark : text;
      while (pages[0]?.[0] <= start) holder.append(pageMark(pages.shift()[1]));
      if (inside && !mark.parentNode) text.append(mark);
      (inside ? mark : text).append(...[drawToken(token, this.#slice(start, end))].flat());
      const next = tokens[last + 1]?.[0] ?? this.#characters.length;
      (inside && end < to ? mark : text).append(this.#gap(end, next));
    }
    const box = byId("text");
    box.replaceChildren(text);
    box.scrollTop = mark.parentNode ? mark.offsetTop - box.clientHeight / 2 : 0;
    this.#drawHeading();
  }

  #drawHeading() {
    const { source, start, page, number, count: parts } = this.#part;
    const isFile = typeof source === "string";
    const begins = page ? `begins here, on page ${count(page)}` : "begins here";
    byId("text-heading").hidden = !isFile && parts === 1;
    byId("text-name").textContent = isFile ? source : "Your text";
    byId("text-start").textContent = start ? `continues at ${placeOf(this.#part)}` : begins;
    byId("parts").hidden = parts === 1;
    byId("place").textContent = `Part ${count(number + 1)} of ${count(parts)}`;
    // A button that is really disabled would drop the keyboard's focus.
    byId("earlier").ariaDisabled = number === 0;
    byId("later").ariaDisabled = number === parts - 1;
  }

  /** Whether a token ends inside what a person sees as one character, such as an emoji family. */
  #joined(token) {
    const [start, end] = this.#tokens[token];
    const [next, after] = this.#tokens[token + 1];
    if (next !== end) return false;
    let from = start; // a flag is two letters, counted from the start of their run
    while (from > start - 64 && /\p{RI}/u.test(this.#characters[from - 1] ?? "")) from--;
    if (this.#characters[from] === "\u200d") from = Math.max(from - 2, 0);
    const seam = this.#slice(from, end).length;
    return GRAPHEMES.segment(this.#slice(from, after)).containing(seam).index !== seam;
  }

  #gap(start, end) {
    if (end - start > LONGEST_GAP) return " … ";
    // A browser starts no new line at a paragraph separator, which ends a Markdown table's row.
    const gap = this.#slice(start, end).replaceAll("\u2029", "\n");
    return end === this.#characters.length ? gap.trimEnd() : gap;
  }

  #slice(start, end) {
    return this.#characters.slice(start, end).join("");
  }
}

/** The style sheet writes its label, so that copying the text does not copy that. */
function pageMark(page) {
  const label = `Page ${count(page)}`;
  return element("span", { className: "page-mark", role: "separator", ariaLabel: label });
}
