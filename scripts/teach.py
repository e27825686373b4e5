"""Add a teacher's probabilities to training files, for `model.teacher`.

python scripts/teach.py data/train-v1.1.json data/train-v2.0.json -o data/taught

A question that stands in several of the files is read once. One with no answer is left as it is.
"""

import argparse
import json
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from heapq import nlargest
from pathlib import Path

import numpy as np
import torch
from more_itertools import chunked
from tqdm import tqdm

from qafeatures.corpus import Example, read_examples
from qafeatures.data.fields import collate
from qafeatures.files import write_text
from qafeatures.runtime.manifest import is_export
from qafeatures.runtime.reader import Reader
from qafeatures.runtime.shipped import reader_path
from qafeatures.text.annotated import AnnotatedText
from qafeatures.text.tokenizer import Tokenizer
from qafeatures.training.export.places import locate
from qafeatures.training.export.sources import TrainedModel, open_source

TEACHER = "distilbert/distilbert-base-cased-distilled-squad"
#: The teacher reads about this much of a passage, around the answer, which halves its time.
CHARACTERS = 460
#: How many of the likeliest starts, and of the likeliest ends, are kept.
KEPT = 16
LOGITS = {"teacher_start": "span_start_logits", "teacher_end": "span_end_logits"}
_TOKENIZER = Tokenizer()

#: Where it begins in the passage, and the example with only that part of its passage.
Excerpt = tuple[int, Example]


def around_answer(example: Example) -> Excerpt:
    """About `CHARACTERS` of the passage, in whole words."""
    passage = example.passage
    middle = sum(example.label) // 2
    start = max(0, min(middle - CHARACTERS // 2, len(passage) - CHARACTERS, example.label[0]))
    end = passage.find(" ", max(start + CHARACTERS, example.label[1]))
    start = passage.rfind(" ", 0, start) + 1
    return start, replace(example, passage=passage[start : end if end > 0 else None], label=None)


def answers_sentence(example: Example) -> Excerpt:
    """The sentence that holds the answer, or the several that it spans."""
    text = AnnotatedText.from_offsets(example.passage, _TOKENIZER(example.passage))
    first, last = text.covering_tokens(*example.label)
    held = [words for words in text.sentences if words.start <= last and first < words.stop]
    start, end = int(text.offsets[held[0].start, 0]), text.offsets[held[-1].stop - 1, 1]
    return start, replace(example, passage=example.passage[start:end], label=None)


@torch.no_grad()
def opinions(teacher: TrainedModel, excerpts: Iterable[Excerpt]) -> Iterator[dict]:
    """Each example's precomputed features: the probability of a word to start or end the answer."""
    teacher.model.precision = "auto"
    for some in chunked(excerpts, 8):
        instances = teacher.dataset_reader.examples_to_instances([each for _, each in some])
        for instance in instances:
            instance.index_fields(teacher.model.vocab)
        batch = collate(instances)
        outputs = teacher.model(batch["question"], batch["passage"], batch["metadata"])
        for row, question in enumerate(batch["metadata"]):
            offsets, found = (question.pair.passage.offsets + some[row][0]).tolist(), {}
            for name, key in LOGITS.items():
                logits = outputs[key][row, int(teacher.model.null_token) :][: len(offsets)]
                best = logits.softmax(0).topk(min(KEPT, len(offsets)))
                words = zip(best.indices.tolist(), best.values.tolist(), strict=True)
                found[name] = [[*offsets[word], float(f"{p:.3g}")] for word, p in words]
            yield found


def readers_opinions(teacher: Reader, excerpts: Iterable[Excerpt]) -> Iterator[dict]:
    """The same from an exported reader, whose ends depend on its starts: sums over its spans."""
    firsts, examples = zip(*excerpts, strict=True)
    for first, spans in zip(firsts, teacher.candidates(examples, KEPT**2), strict=True):
        found = {}
        for name, characters in zip(LOGITS, (spans.offsets + first - [0, 1]).T, strict=True):
            places, owners = np.unique(characters, return_inverse=True)
            sums = np.bincount(owners, np.exp(spans.log_probabilities))
            best = nlargest(KEPT, zip(sums.tolist(), places.tolist(), strict=True))
            found[name] = [[place, place + 1, float(f"{p:.3g}")] for p, place in best]
        yield found


def key_of(example: Example) -> tuple:
    return example.passage, example.question, example.label


def write_taught(source: Path, folder: Path, taught: dict[tuple, dict]) -> None:
    """`source` has SQuAD's layout, which `qafeatures convert` gives any file."""
    by_id = {example.id: taught.get(key_of(example)) for example in read_examples(source)}
    squad = json.loads(source.read_bytes())
    for article in squad["data"]:
        for paragraph in article["paragraphs"]:
            for question in paragraph["qas"]:
                if found := by_id.get(question["id"]):
                    question["features"] = question.get("features", {}) | found
    write_text(folder / source.name, json.dumps(squad) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("files", type=Path, nargs="+", help="training files in SQuAD's layout")
    parser.add_argument("-o", "--output", type=Path, required=True, help="a folder")
    parser.add_argument(
        "--teacher", default=TEACHER, help="a checkpoint, an encoder's archive, or a reader"
    )
    parser.add_argument(
        "--sentence", action="store_true", help="show the teacher only the answer's sentence"
    )
    args = parser.parse_args()
    examples = {key_of(e): e for file in args.files for e in read_examples(file) if e.label}
    excerpts = map(answers_sentence if args.sentence else around_answer, examples.values())
    with ExitStack() as held:
        if is_export(folder := reader_path(args.teacher)):
            found = readers_opinions(Reader(folder), excerpts)
        else:
            teacher = held.enter_context(open_source(locate(args.teacher)))
            found = opinions(teacher, excerpts)
        found = tqdm(found, "teaching", len(examples))
        taught = dict(zip(examples, found, strict=True))
    for file in args.files:
        write_taught(file, args.output, taught)


if __name__ == "__main__":
    main()
