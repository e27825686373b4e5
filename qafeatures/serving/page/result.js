// Shows an output line: the answer, its runners-up, the text around them and the features' marks.

import { byId, count, element, placeOf, showError } from "./elements.js";
import { PassageView } from "./passage.js";

const UNLISTED = "@@UNKNOWN@@";
/** The page lists this many of a correction's features, if each added this much to a score. */
const MOST_MOVES = 4;
const LEAST_MOVE = 0.2;
const RIGHT_TO_LEFT = /[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]/;

/** The feature that the user last chose, which stays chosen for the next question. */
let preferred = null;

/** Counts the changes of view, so that a part which arrives late is not drawn over a newer one. */
let turns = 0;

/** `part` is the part of the text that holds the best answer. `fetchPart(number)` gets others. */
export function showResult(question, line, part, fetchPart) {
  const answered = line.start !== null;
  const spans = line.top_answers;
  // In a typed text that is shown whole, the mark is all the place that an answer needs.
  const hasPlaces = typeof part.source === "string" || part.count > 1;
  const sourceOf = (span) => (hasPlaces ? placeIn(span) : []);
  let chosen = answered ? spans[0] : null;
  const home = () => (chosen ?? spans[0])?.part ?? 0;

  function draw() {
    const view = new PassageView(part);
    showFeatures(part.marks, (drawToken) => view.draw(chosen, drawToken));
    let target = chosen ? "guess" : "closest passage";
    if (answered) target = chosen === spans[0] ? "answer" : "runner-up";
    byId("runner-up").hidden = target !== "runner-up";
    byId("back").textContent = `Back to the ${target}`;
    byId("back").hidden = part.number === home();
  }

  async function turnTo(number) {
    if (number < 0 || number >= part.count) return;
    const turn = ++turns;
    const found = number === part.number ? part : await fetchPart(number);
    if (turn !== turns) return;
    showError(found.error ?? null);
    if (found.error) return;
    part = found;
    draw();
  }

  async function choose(span) {
    chosen = span;
    await turnTo(span.part);
    byId("text").querySelector("mark")?.scrollIntoView({ block: "nearest" });
  }

  byId("earlier").onclick = () => turnTo(part.number - 1);
  byId("later").onclick = () => turnTo(part.number + 1);
  byId("back").onclick = () => {
    byId("text").focus({ preventScroll: true }); // the button is about to go
    turnTo(home());
  };

  byId("show-answer").onclick = () => {
    byId("text").focus({ preventScroll: true });
    byId("candidate-choices").querySelector("input").click();
  };

  turns++;
  byId("result").hidden = false;
  byId("asked").textContent = question;
  byId("answer").textContent = answered ? line.answer : "No answer found";
  byId("answer").classList.toggle("abstained", !answered);
  byId("source").replaceChildren(
    ...(answered && hasPlaces ? ["From ", ...sourceOf(spans[0])] : []),
  );
  byId("confidence").textContent = answered ? sureness(line) : line.reason;
  byId("warning").hidden = !line.warning;
  byId("warning").textContent = line.warning ?? "";
  showCorrection(line.correction);
  showCandidates(spans, answered, sourceOf, choose);
  draw();
}

/** Which features moved the answer: the few that added most to its score, against the old one's. */
function showCorrection(correction) {
  byId("correction").hidden = !correction;
  if (!correction) return;
  const before = correction.before
    ? ["would answer “", element("bdi", {}, correction.before), "”"]
    : ["would give no answer"];
  const moves = Object.entries(correction.moves).sort(([, a], [, b]) => b - a);
  const shown = moves.filter(([, move]) => move >= LEAST_MOVE);
  byId("uncorrected").replaceChildren(
    "Without its correction the reader ",
    ...before,
    shown.length ? ". These made the new answer likelier:" : ".",
  );
  const rows = shown.slice(0, MOST_MOVES).map(([name, move]) => {
    const times = Math.exp(move);
    const amount = times > 1000 ? "over 1,000" : times.toFixed(times < 10 ? 1 : 0);
    return element("li", {}, element("b", {}, name), `: ${amount} times`);
  });
  byId("moves").replaceChildren(...rows);
}

function sureness({ confidence, score }) {
  return confidence === null
    ? `Score ${percent(score)}. This reader is not calibrated, so that is not the chance of being right.`
    : `Confidence ${percent(confidence)}: the chance that this answer is right.`;
}

function placeIn(span) {
  const file = typeof span.source === "string" ? [element("bdi", {}, span.source), ", "] : [];
  return [...file, placeOf(span)];
}

function showCandidates(spans, answered, sourceOf, choose) {
  byId("candidates").hidden = !spans.length;
  byId("candidates-title").textContent = answered
    ? "The answer and its runners-up"
    : "Best guesses";
  const rows = spans.map((span, rank) => {
    const chance = span.confidence ?? span.score;
    return choice(
      { name: "candidate", checked: answered && rank === 0, onchange: () => choose(span) },
      element(
        "span",
        {},
        element("span", { className: "span", dir: "auto" }, span.answer),
        element("small", { className: "from" }, ...sourceOf(span)),
      ),
      element("meter", { value: chance, ariaHidden: true }),
      element("small", { className: "chance" }, percent(chance)),
    );
  });
  byId("candidate-choices").replaceChildren(...rows);
}

/** `drawWith(drawToken)` draws the text with the chosen feature's marks. */
function showFeatures({ tokens, flags, labels, descriptions }, drawWith) {
  const features = [
    { name: "none", note: "", draw: (token, word) => word },
    ...Object.entries(flags).map(([name, on]) => flagFeature(name, new Set(on), tokens.length)),
    ...Object.entries(labels).map(([name, values]) => labelFeature(name, values)),
  ];
  const show = (feature) => {
    const note = `${descriptions[feature.name] ?? ""} ${feature.note}`.trim();
    byId("feature-note").replaceChildren(...withCode(note));
    drawWith(feature.draw);
  };
  const first =
    features.find(({ name }) => name === preferred) ??
    features.find(({ name, marked }) => marked && name.includes("match")) ??
    features[0];
  const chips = features.map((feature) => {
    const onchange = () => {
      preferred = feature.name;
      show(feature);
    };
    const tally = "marked" in feature ? [element("small", {}, count(feature.marked))] : [];
    return choice(
      { name: "feature", checked: feature === first, onchange },
      feature.name,
      ...tally,
    );
  });
  byId("features").hidden = features.length === 1;
  byId("feature-choices").replaceChildren(...chips);
  show(first);
}

/** A description is a docstring, where backticks mark code. */
function withCode(text) {
  return text
    .split(/`+([^`]+)`+/)
    .map((piece, number) => (number % 2 ? element("code", {}, piece) : piece));
}

function flagFeature(name, on, total) {
  return {
    name,
    marked: on.size,
    note: `It is on for ${count(on.size)} of the ${count(total)} tokens shown, which are underlined.`,
    draw: (token, word) => (on.has(token) ? element("u", {}, word) : word),
  };
}

function labelFeature(name, values) {
  // The vocabulary's name for a value that it lacks is too wide to stand under a word.
  const label = (token) => (values[token] === UNLISTED ? "–" : values[token]);
  const dash = values.includes(UNLISTED) ? " A dash is any value outside this feature's list." : "";
  return {
    name,
    note: `Each token has its value under it.${dash}`,
    draw: (token, word) => [
      direction(word),
      element("span", { className: "labelled" }, word, element("small", {}, label(token))),
      direction(word),
    ],
  };
}

/** A box has no direction of its own, so invisible marks around it give it its word's. */
function direction(word) {
  if (RIGHT_TO_LEFT.test(word)) return "\u200f";
  return /\p{L}/u.test(word) ? "\u200e" : "";
}

function choice(properties, ...content) {
  return element("label", {}, element("input", { type: "radio", ...properties }), ...content);
}

function percent(probability) {
  if (probability < 0.001) return "<0.1%";
  return probability > 0.999 ? ">99.9%" : `${(100 * probability).toFixed(1)}%`;
}
