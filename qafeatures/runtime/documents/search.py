"""Searches texts, files and folders: indexes them, reads the passages that best match a question,
and ranks their answers in one list.

A softmax within one passage makes even a hopeless answer look sure. So the sentences that hold the
passages' answers are joined and read once more, under one softmax. That second reading is the
signal `final`. A second stage that learnt to abstain also says of each sentence alone whether it
has an answer, which is the signal `alone`. A regression combines those with other signals into each
passage's probability.
"""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path

import numpy as np
from more_itertools import unique_everseen

from qafeatures.corpus import Example
from qafeatures.corpus.checking import check_passage
from qafeatures.corpus.example import Fault
from qafeatures.evaluation.squad import abstains
from qafeatures.runtime.calibration import Signals, Weights, chances
from qafeatures.runtime.calls import QuestionError
from qafeatures.runtime.documents.index import Index, best_hits
from qafeatures.runtime.documents.passages import Passage, cut, excerpt
from qafeatures.runtime.documents.stored import delete_abandoned, folder_index, stored_document
from qafeatures.runtime.engine import Engine
from qafeatures.runtime.extraction.document import Unreadable
from qafeatures.runtime.spans.decoding import Decoder, log_total
from qafeatures.runtime.spans.lines import Answers, Line, PassageVerdict, Span, answer_line, wording

#: A text, the path of a file or folder, or an index that the caller keeps between questions.
#: A string is always a text, and never the name of a file.
Source = str | os.PathLike[str] | Index
#: A warning gives no more causes than this, and no more files for each cause.
_MOST_NAMED = 10
#: How a reader with no calibration weighs passages. These are squad1's weights, rounded, from a
#: fit on the shared words and the second reading alone.
UNCALIBRATED: Weights = {
    "passage_share": 2,
    "best_sentence_share": 4,
    "pair_share": 5.5,
    "final": 0.4,
}
#: The keys that say where an answer stands, beside its offsets.
PLACE = ("source", "line", "page", "paragraph", "sentence")
#: The most characters of a sentence that are kept, on each side of its answer.
_SENTENCE_REACH = 400
#: Log probabilities from the second reading are clipped to this.
_LOWEST_LOG_PROBABILITY = -12


@contextmanager
def indexed(sources: Sequence[Source]) -> Iterator[list[Index]]:
    """Gives one index for all the texts and files among `sources`, and one for each folder.

    Raises:
        QuestionError: A path is missing, a text is not valid, or there is no text at all.
    """
    paths = {Path(x).expanduser(): None for x in sources if isinstance(x, os.PathLike)}
    if paths:
        delete_abandoned()
    for path in paths:
        if not path.exists():
            raise QuestionError(f"The file or folder {path} is missing. Check the path.")
    folders = {path.resolve(): path for path in paths if path.is_dir()}
    with ExitStack() as stack:
        loose = stack.enter_context(closing(Index()))
        indexes = [loose]
        for number, source in enumerate(sources):
            if isinstance(source, Index):
                indexes.append(source)
            elif not isinstance(source, os.PathLike):
                loose.add(cut(number, _checked(source, number)))
        for path in (path for path in paths if not path.is_dir()):
            try:
                loose.add_file(str(path), stored_document(path))
            except Unreadable as error:
                loose.skipped[str(path)] = str(error)
        for _, folder in sorted(folders.items()):  # every process takes the locks in one order
            indexes.append(stack.enter_context(folder_index(folder)))
        if not any(map(len, indexes)):
            causes = with_unread_files({}, indexes).get("warning", "")
            raise QuestionError(f"There is no text to read. {causes}".strip())
        yield indexes


def with_unread_files(line: Line, indexes: Sequence[Index]) -> Line:
    """Adds to an output line the files that `indexes` skipped, or could read only in part.

    Its `warning` names the first few of them, and `unread` maps every one to its cause.
    """
    skipped = {path: cause for index in indexes for path, cause in index.skipped.items()}
    incomplete = {path: cause for index in indexes for path, cause in index.incomplete.items()}
    if not (skipped or incomplete):
        return line
    sentences = [
        line.get("warning"),
        incomplete and f"Could not read all of {_by_cause(incomplete)}.",
        skipped and f"Skipped {_by_cause(skipped)}.",
    ]
    warning = " ".join(str(sentence) for sentence in sentences if sentence)
    return line | {"warning": warning, "unread": incomplete | skipped}


def _checked(text: object, number: int) -> str:
    """A blank text is allowed, since a retriever may give one among the others."""
    try:
        return "" if isinstance(text, str) and not text.strip() else check_passage(text)
    except Fault as fault:
        raise QuestionError(f"Item {number} of the list: {fault}") from None


def _by_cause(files: Mapping[str, str]) -> str:
    groups = defaultdict(list)
    for path, cause in sorted(files.items()):
        groups[cause].append(path)
    return _first_few([f"{_first_few(paths, ', ')}: {x}" for x, paths in groups.items()], "; ")


def _first_few(items: Sequence[str], separator: str) -> str:
    rest = len(items) - _MOST_NAMED
    more = [f"and {rest:,} more"] if rest > 0 else []
    return separator.join([*items[:_MOST_NAMED], *more])


@dataclass(frozen=True)
class Contender:
    """A passage that was read, with its answers and the signals for choosing among passages."""

    passage: Passage
    verdict: PassageVerdict
    signals: Signals


def contenders(
    example: Example,
    indexes: Sequence[Index],
    engine: Engine,
    decoder: Decoder,
    judge: Callable[[Answers], PassageVerdict],
) -> list[Contender]:
    """Reads the passages that best match a question.

    Args:
        example: The question, with any precomputed features. Its own passage is ignored.
        indexes: Where to look for passages.
        engine: Runs the reader's network.
        decoder: Turns the network's logits into spans.
        judge: Gives one passage's answers their confidence.

    Raises:
        QuestionError: None of the passages could be read.
    """
    hits = best_hits(example.question, indexes)
    asked = [excerpt(example, [(hit.passage.start, hit.passage.text)]) for hit in hits]
    verdicts = engine.read(asked, decoder, judge)
    errors = [each.error for each in verdicts if isinstance(each, Example)]
    if len(errors) == len(verdicts):
        raise QuestionError(errors[0])
    found, sentences = [], []
    for hit, verdict in zip(hits, verdicts, strict=True):
        if isinstance(verdict, PassageVerdict) and verdict.answers.best is not None:
            first, after = sentence_around(verdict.answers, verdict.answers.best)
            found.append(Contender(hit.passage, verdict, hit.signals | verdict.signals))
            sentences.append((hit.passage.start + first, hit.passage.text[first:after]))
    if len(found) > 1:
        for each, signals in zip(found, _compare(example, sentences, engine), strict=True):
            each.signals.update(signals)
    return found


def _compare(example: Example, sentences: list[tuple[int, str]], engine: Engine) -> list[Signals]:
    """The signals `final` and `alone` of each sentence, which is given after its offset."""
    places, logits = engine.start_logits(excerpt(example, sentences))
    bounds = places.searchsorted(list(accumulate(len(text) + 1 for _, text in sentences)))
    by_sentence = np.split(logits - log_total(logits), bounds)[:-1]
    finals = [np.logaddexp.reduce(each) for each in by_sentence]
    alone = np.zeros(len(sentences))
    if engine.second_stage and engine.second_stage.engine.manifest.abstains:
        odds = engine.second_stage.answer_odds([excerpt(example, [each]) for each in sentences])
        alone = odds - log_total(odds)
    clipped = np.maximum(np.array([finals, alone]), _LOWEST_LOG_PROBABILITY).T.tolist()
    return [dict(zip(("final", "alone"), each, strict=True)) for each in clipped]


def sentence_around(answers: Answers, span: Span) -> tuple[int, int]:
    """The start and end of the sentences that hold `span`, cut short if they are very long."""
    passage = answers.question.pair.passage
    held = [x for x in passage.sentences if x.start <= span.last and x.stop > span.first]
    offsets = passage.offsets[held[0].start : held[-1].stop]
    near = offsets[
        (offsets[:, 1] > span.start - _SENTENCE_REACH)
        & (offsets[:, 0] < span.end + _SENTENCE_REACH)
    ]
    return int(near[0, 0]), int(near[-1, 1])


def merged_line(
    example: Example,
    contenders: Sequence[Contender],
    weights: Weights,
    threshold: float,
    top_k: int | None,
) -> Line:
    """One output line for the answers of several passages, each answer with its place.

    Args:
        example: The question.
        contenders: The passages that were read.
        weights: The regression that gives each passage its probability of holding the answer.
            That multiplies the scores and confidences of the passage's answers.
        threshold: The reader abstains if the best answer's `no_answer_probability` is above this.
        top_k: How many `top_answers` the line lists, if any.
    """
    shares = chances(weights, [x.signals for x in contenders]) if len(contenders) > 1 else [1.0]
    total = sum(shares)

    def describe(contender: Contender, share: float, span: Span) -> Line:
        passage, verdict = contender.passage, contender.verdict
        found = verdict.describe(span)
        found["start"], found["end"] = passage.start + span.start, passage.start + span.end
        found["score"] *= share / total
        if found["confidence"] is not None:
            found["confidence"] *= share
        first, after = sentence_around(verdict.answers, span)
        place = {"source": passage.source, **passage.place(span.start)}
        found |= {"no_answer_probability": verdict.no_answer_at(share), **place}
        return found | {"sentence": passage.text[first:after]}

    def rank_key(found: Line) -> float:
        return found["score"] if found["confidence"] is None else found["confidence"]

    lists = [
        [describe(each, share, span) for span in each.verdict.answers.top(top_k or 1)]
        for each, share in zip(contenders, shares, strict=False)
    ]
    nothing: Line = {"answer": "", "start": None, "end": None, "score": 1.0, "confidence": None}
    nothing |= {"no_answer_probability": 1.0, **dict.fromkeys(PLACE)}
    line = answer_line(example, nothing, 1.0)
    ranked: list[Line] = []
    if lists:
        # Only a passage's own best can lead, so the answer does not depend on `top_k`.
        winner = max(range(len(lists)), key=lambda number: rank_key(lists[number][0]))
        best, verdict = lists[winner][0], contenders[winner].verdict
        others = sorted((x for each in lists for x in each), key=rank_key, reverse=True)
        ranked = list(unique_everseen([best, *others], lambda found: wording(found["answer"])))
        no_answer = best["no_answer_probability"]
        given = nothing | verdict.describe(None) if abstains(no_answer, threshold) else best
        line = answer_line(example, given, no_answer)
    return line | ({"top_answers": ranked[:top_k]} if top_k else {})


def without_places(line: Line) -> Line:
    """The line with only the keys that a line for one short passage has."""
    plain = {key: value for key, value in line.items() if key not in PLACE}
    if "top_answers" in line:
        dropped = *PLACE, "no_answer_probability"
        spans = ({k: v for k, v in x.items() if k not in dropped} for x in line["top_answers"])
        plain["top_answers"] = list(spans)
    return plain
