// The marked passage. Only one part of a long one is in the document at a time.

import { byId, count, element } from "./elements.js";

const PART_TOKENS = 400;
const LONGEST_GAP = 200;
const GRAPHEMES = new Intl.Segmenter();

export class PassageView {
  #characters;
  #tokens;
  #first = 0;
  #span = null;
  #draw = (token, word) => word;

  constructor(text, tokens) {
    // The server counts code points, and a string's own indices count an emoji twice.
    this.#characters = Array.from(text);
    this.#tokens = tokens;
    byId("parts").hidden = tokens.length <= PART_TOKENS;
    byId("earlier").onclick = () => this.#moveTo(this.#first - PART_TOKENS);
    byId("later").onclick = () => this.#moveTo(this.#first + PART_TOKENS);
  }

  /** Mark an answer, or none for null, and bring it into view. */
  markSpan(span) {
    this.#span = span;
    const token = span ? this.#tokens.findIndex(([, end]) => end > span.start) : 0;
    this.#moveTo(token - PART_TOKENS / 2);
    this.#scrollToSpan();
  }

  /** `draw(token, word)` gives the nodes or the text that stand for a token. */
  drawTokens(draw) {
    this.#draw = draw;
    this.#render();
    this.#scrollToSpan();
  }

  #scrollToSpan() {
    const box = byId("text");
    const mark = box.querySelector("mark");
    if (mark) box.scrollTop = mark.offsetTop - box.clientHeight / 2;
  }

  #moveTo(first) {
    this.#first = Math.max(0, Math.min(first, this.#tokens.length - PART_TOKENS));
    this.#render();
    byId("text").scrollTop = 0;
  }

  #render() {
    const [tokens, first, span] = [this.#tokens, this.#first, this.#span];
    const after = Math.min(first + PART_TOKENS, tokens.length);
    const part = element("div", {}, first ? "… " : this.#gap(0, tokens[0][0]));
    const mark = element("mark", {});
    for (let token = first, last; token < after; token = last + 1) {
      for (last = token; last + 1 < after && this.#joined(last); ) last++;
      const [start, end] = [tokens[token][0], tokens[last][1]];
      const inside = span && end > span.start && start < span.end;
      if (inside && !mark.parentNode) part.append(mark);
      (inside ? mark : part).append(...[this.#draw(token, this.#slice(start, end))].flat());
      const next = tokens[last + 1]?.[0] ?? this.#characters.length;
      (inside && end < span.end ? mark : part).append(this.#gap(end, next));
    }
    if (after < tokens.length) part.append(" …");
    byId("text").replaceChildren(part);
    byId("place").textContent =
      `Tokens ${count(first + 1)} to ${count(after)} of ${count(tokens.length)}`;
    // A button that is really disabled would drop the keyboard's focus.
    byId("earlier").ariaDisabled = first === 0;
    byId("later").ariaDisabled = after === tokens.length;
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
    return end - start > LONGEST_GAP ? " … " : this.#slice(start, end);
  }

  #slice(start, end) {
    return this.#characters.slice(start, end).join("");
  }
}
