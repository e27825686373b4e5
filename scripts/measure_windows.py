"""Measure what windows cost: python scripts/measure_windows.py ARCHIVE DEV_FILE

A sample of questions is answered on its own passages and on those of its whole article, joined.
Then one passage of 10,000 and of 100,000 tokens is timed.
"""

import argparse
import random
import resource
import time
from collections import defaultdict

from allennlp.models import load_archive

import qafeatures.plugin  # noqa: F401
from qafeatures.corpus import read_examples
from qafeatures.data.windows import Windows
from qafeatures.evaluation.squad import score_answer
from qafeatures.predictor import AnswerPredictor


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("archive")
    parser.add_argument("dev")
    parser.add_argument("--questions", type=int, default=150)
    args = parser.parse_args()
    archive = load_archive(args.archive)
    predictor = AnswerPredictor(archive.model, archive.validation_dataset_reader, threshold=1)
    examples = read_examples(args.dev)
    passages = defaultdict(dict)
    for example in examples:
        passages[example.document][example.passage] = None
    articles = {title: "\n\n".join(each) for title, each in passages.items()}

    text = "\n\n".join(articles.values())
    offsets = archive.dataset_reader.annotator.tokenize([text[:700_000]], None)[0].offsets
    for tokens in (10_000, 100_000):
        start = time.perf_counter()
        predictor.predict(examples[0].question, text[: offsets[tokens - 1, 1]])
        seconds, peak = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF)
        print(f"{tokens} tokens: {seconds:.1f} s, peak {peak.ru_maxrss / 1e6:.2f} GB", flush=True)

    drawn = sorted(random.Random(0).sample(range(len(examples)), args.questions))
    sample = [examples[index] for index in drawn]
    for name, joined, windows in [
        ("own passage, whole", False, Windows(10**6)),
        ("own passage, windows of 100 overlapping by 32", False, Windows(100, 32)),
        ("article, whole", True, Windows(10**6)),
        ("article, default windows", True, Windows()),
    ]:
        archive.model.windows = windows
        lines = predictor.predict_batch_json(
            [
                {"question": e.question, "passage": articles[e.document] if joined else e.passage}
                for e in sample
            ]
        )
        pairs = zip(lines, sample, strict=True)
        total = sum(
            score_answer(line["answer"], example.answer_texts).f1 for line, example in pairs
        )
        print(f"{name}: F1 {100 * total / len(sample):.1f}", flush=True)


if __name__ == "__main__":
    main()
