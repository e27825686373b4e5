// An output line with its marks: the answer, the runners-up and the features.

import { byId, count, element } from "./elements.js";
import { PassageView } from "./passage.js";

/** The feature that the user last chose, which stays chosen for the next question. */
let preferred = null;

export function showResult({ passage, question }, line) {
  const answered = line.start !== null;
  byId("result").hidden = false;
  byId("asked").textContent = question;
  byId("answer").textContent = answered ? line.answer : "No answer found";
  byId("answer").classList.toggle("abstained", !answered);
  byId("confidence").textContent = answered
    ? `Probability ${percent(line.score)}`
    : `The reader abstains, with a no-answer probability of ${percent(line.no_answer_probability)}.`;
  const view = new PassageView(passage, line.marks.tokens);
  showFeatures(view, line.marks);
  showCandidates(view, line.top_answers, answered);
  view.markSpan(answered ? line : null);
}

function showCandidates(view, spans, answered) {
  byId("candidates").hidden = !spans.length;
  byId("candidates-title").textContent = answered ? "The answer and its runners-up" : "Best guesses";
  const rows = spans.map((span, rank) =>
    choice(
      { name: "candidate", checked: answered && rank === 0, onchange: () => view.markSpan(span) },
      element("span", { className: "span", dir: "auto" }, span.answer),
      element("meter", { value: span.score, ariaHidden: true }),
      element("small", {}, percent(span.score)),
    ),
  );
  byId("candidate-choices").replaceChildren(...rows);
}

function showFeatures(view, { tokens, flags, labels }) {
  const features = [
    { name: "none", note: "", draw: (token, word) => word },
    ...Object.entries(flags).map(([name, on]) => flagFeature(name, new Set(on), tokens.length)),
    ...Object.entries(labels).map(([name, values]) => labelFeature(name, values)),
  ];
  const show = (feature) => {
    byId("feature-note").textContent = feature.note;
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
    note: `${name} is on for ${count(on.size)} of ${count(total)} tokens, which are underlined.`,
    draw: (token, word) => (on.has(token) ? element("u", {}, word) : word),
  };
}

function labelFeature(name, values) {
  // The vocabulary's name for a value that it lacks is too wide to stand under a word.
  const label = (token) => (values[token] === "@@UNKNOWN@@" ? "?" : values[token]);
  return {
    name,
    note: `Under each token is its value of ${name}. One that the reader does not know is a “?”.`,
    draw: (token, word) =>
      element("span", { className: "labelled" }, word, element("small", {}, label(token))),
  };
}

function choice(properties, ...content) {
  return element("label", {}, element("input", { type: "radio", ...properties }), ...content);
}

function percent(probability) {
  if (probability < 0.001) return "<0.1%";
  return probability > 0.999 ? ">99.9%" : `${(100 * probability).toFixed(1)}%`;
}
