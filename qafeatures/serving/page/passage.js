// The marked passage. Only one part of a long one is in the document at a time.

import { byId, count, element } from "./elements.js";

const PART_TOKENS = 400;
const LONGEST_GAP = 200;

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

  /** `draw(token, word)` gives the node or the text that stands for a token. */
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
    for (let token = first; token < after; token++) {
      const [start, end] = tokens[token];
      const inside = span && end > span.start && start < span.end;
      if (inside && !mark.parentNode) part.append(mark);
      (inside ? mark : part).append(this.#draw(token, this.#slice(start, end)));
      const next = tokens[token + 1]?.[0] ?? this.#characters.length;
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

  #gap(start, end) {
    return end - start > LONGEST_GAP ? " … " : this.#slice(start, end);
  }

  #slice(start, end) {
    return this.#characters.slice(start, end).join("");
  }
}
