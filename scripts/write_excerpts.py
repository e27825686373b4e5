"""Cut each passage of a training file down to the sentences that a first stage would choose.

python -m scripts.write_excerpts data/train-v2.0.json -o data/excerpts/train.json

An excerpt has the answer's sentence, or for a question with no answer the reader's first choice.
A reader is too sure of the questions that it was trained on, and by its own rule would seldom add
another. So fixed shares of the questions get a second and a third sentence: those for which the
reader likes that sentence most. The shares hold for the questions with and without an answer
alike, so that an excerpt's length does not tell the two apart.
"""

import argparse
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path

import numpy as np
from more_itertools import chunked, map_reduce
from tqdm import tqdm

import qafeatures
from qafeatures.corpus import Example, read_examples
from qafeatures.files import write_text
from qafeatures.runtime.reader import Reader
from qafeatures.runtime.spans.decoding import Logits, log_total
from qafeatures.text.pair import Metadata

Characters = tuple[int, int]


@dataclass
class Choice:
    """A question's sentences, as ranges of its passage's characters."""

    example: Example
    kept: list[Characters]
    #: The other sentences, likeliest first, each after its log probability.
    rivals: list[tuple[float, Characters]]


def rank_sentences(reader: Reader, examples: Sequence[Example]) -> Iterator[Choice]:
    def rank(question: Metadata, logits: Logits) -> Choice:
        passage, starts = question.pair.passage, logits[0][0, reader.manifest.null_token :]
        total, ranked = log_total(starts), []
        for words in passage.sentences:
            place = int(passage.offsets[words.start, 0]), int(passage.offsets[words.stop - 1, 1])
            ranked.append((float(log_total(starts[words]) - total), place))
        ranked.sort(reverse=True)
        start, end = question.example.label or ranked[0][1]
        kept = [place for _, place in ranked if place[0] < end and start < place[1]]
        return Choice(question.example, kept, [each for each in ranked if each[1] not in kept])

    for chunk in chunked(tqdm(examples, "choosing", mininterval=10), 256):
        yield from (each for each in reader.engine.run(chunk, rank) if isinstance(each, Choice))


def add_rivals(choices: Sequence[Choice], shares: Sequence[float]) -> None:
    for rank, share in enumerate(shares):
        able = [choice for choice in choices if len(choice.rivals) > rank]
        able.sort(key=lambda choice: choice.rivals[rank], reverse=True)
        for choice in able[: round(share * len(choices))]:
            choice.kept.append(choice.rivals[rank][1])


def paragraph(choice: Choice) -> dict:
    """The question and its excerpt in SQuAD's layout, with the precomputed features that remain."""
    example, kept = choice.example, np.zeros(len(choice.example.passage), bool)
    for start, end in choice.kept:
        kept[start : end + 1] = True  # with the space that follows
    context = "".join(compress(example.passage, kept.tolist())).rstrip()
    moved = [0, *kept.cumsum().tolist()]
    answers = []
    if example.label:
        start, end = (moved[place] for place in example.label)
        answers = [{"text": context[start:end], "answer_start": start}]
    features = {
        name: [[moved[start], moved[end], value] for start, end, value in spans if kept[start]]
        for name, spans in example.features.items()
    }
    question = {"id": example.id, "question": example.question, "answers": answers}
    question |= {"is_impossible": not answers, "features": features}
    return {"context": context, "qas": [question]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("file", type=Path, help="labelled questions")
    parser.add_argument("-o", "--output", type=Path, required=True, help="a .json file")
    parser.add_argument("--reader", default="squad1", help="the first stage")
    parser.add_argument(
        "--shares",
        type=float,
        nargs="+",
        default=(0.5, 0.1),
        help="of the questions that get a second sentence, a third, and so on",
    )
    args = parser.parse_args()
    examples = [example for example in read_examples(args.file) if not example.rejection]
    choices = list(rank_sentences(qafeatures.load(args.reader), examples))
    for alike in map_reduce(choices, lambda choice: bool(choice.example.label)).values():
        add_rivals(alike, args.shares)
    articles = map_reduce(choices, lambda choice: choice.example.document, paragraph)
    data = [{"title": title, "paragraphs": each} for title, each in articles.items()]
    write_text(args.output, json.dumps({"version": "v2.0", "data": data}) + "\n")


if __name__ == "__main__":
    main()
