// An output line with its marks: the answer, the runners-up and the features.

import { byId, count, element } from "./elements.js";
import { PassageView } from "./passage.js";

const UNLISTED = "@@UNKNOWN@@";
const RIGHT_TO_LEFT = /[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]/;

/** The feature that the user last chose, which stays chosen for the next question. */
let preferred = null;

/** `files` say where each dropped file begins in the passage. `threshold` is the server's. */
export function showResult({ passage, question, files }, line, threshold) {
  const answered = line.start !== null;
  byId("result").hidden = false;
  byId("asked").textContent = question;
  byId("answer").textContent = answered ? line.answer : "No answer found";
  byId("answer").classList.toggle("abstained", !answered);
  byId("confidence").textContent = answered ? sureness(line) : abstention(line, threshold);
  byId("warning").hidden = !line.warning;
  byId("warning").textContent = line.warning ?? "";
  const view = new PassageView(passage, line.marks.tokens);
  const choose = (span) => {
    view.markSpan(span);
    byId("source").textContent = span ? sourceOf(span, passage, files) : "";
  };
  showFeatures(view, line.marks);
  showCandidates(choose, line.top_answers, answered);
  choose(answered ? line : null);
}

function sureness({ confidence, score }) {
  return confidence === null
    ? `Score ${percent(score)}. This reader is not calibrated, so that is not the chance of being right.`
    : `Confidence ${percent(confidence)}: the chance that this answer is right.`;
}

function abstention(line, threshold) {
  if (!line.top_answers.length) return "The text has no words that could be an answer.";
  const chance = percent(line.no_answer_probability);
  return `The reader puts the chance that it can find no answer here at ${chance}, and abstains above ${percent(threshold)}.`;
}

/** Its file, with its page or line. In a pasted text of one line, that would say nothing. */
function sourceOf(span, passage, files) {
  const characters = Array.from(passage);
  const file = files.findLast(({ start }) => start <= span.start);
  const before = characters.slice(file?.start ?? 0, span.start);
  const [unit, end] = file?.paged ? ["page", "\f"] : ["line", "\n"];
  const place = `${unit} ${count(1 + before.filter((each) => each === end).length)}`;
  if (file) return `From ${file.name}, ${place}`;
  return passage.trim().includes("\n") ? `From ${place}` : "";
}

function showCandidates(choose, spans, answered) {
  byId("candidates").hidden = !spans.length;
  byId("candidates-title").textContent = answered ? "The answer and its runners-up" : "Best guesses";
  const rows = spans.map((span, rank) => {
    const onchange = () => {
      choose(span);
      byId("text").querySelector("mark")?.scrollIntoView({ block: "nearest" });
    };
    const chance = span.confidence ?? span.score;
    return choice(
      { name: "candidate", checked: answered && rank === 0, onchange },
      element("span", { className: "span", dir: "auto" }, span.answer),
      element("meter", { value: chance, ariaHidden: true }),
      element("small", {}, percent(chance)),
    );
  });
  byId("candidate-choices").replaceChildren(...rows);
}

function showFeatures(view, { tokens, flags, labels, descriptions }) {
  const features = [
    { name: "none", note: "", draw: (token, word) => word },
    ...Object.entries(flags).map(([name, on]) => flagFeature(name, new Set(on), tokens.length)),
    ...Object.entries(labels).map(([name, values]) => labelFeature(name, values)),
  ];
  const show = (feature) => {
    byId("feature-note").textContent = `${descriptions[feature.name] ?? ""} ${feature.note}`.trim();
    view.drawTokens(feature.draw);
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
    return choice({ name: "feature", checked: feature === first, onchange }, feature.name, ...tally);
  });
  byId("features").hidden = features.length === 1;
  byId("feature-choices").replaceChildren(...chips);
  show(first);
}

function flagFeature(name, on, total) {
  return {
    name,
    marked: on.size,
    note: `It is on for ${count(on.size)} of ${count(total)} tokens, which are underlined.`,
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
