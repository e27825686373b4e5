"""Measure what windows cost a reader: python scripts/measure_windows.py DEV_FILE

A sample of questions is answered on its own passages and on those of its whole article, joined,
with the reader's own windows and with others.
"""

import argparse
import random
import shutil
import tempfile
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import qafeatures
from qafeatures.corpus import Example, read_examples
from qafeatures.evaluation.squad import score_answer
from qafeatures.runtime.manifest import MANIFEST_FILE
from qafeatures.runtime.reader import Reader


def f1_with_windows(reader: Reader, size: int, overlap: int, examples: list[Example]) -> float:
    manifest = reader.manifest.model_copy(update={"window_size": size, "window_overlap": overlap})
    with tempfile.TemporaryDirectory() as scratch:
        folder = shutil.copytree(reader.folder, Path(scratch, "reader"))
        (folder / MANIFEST_FILE).write_text(manifest.model_dump_json(), encoding="utf-8")
        lines = Reader(folder, reader.threads).answer(examples, threshold=1, whole=True)
        pairs = zip(lines, examples, strict=True)
        total = sum(score_answer(line["answer"], each.answer_texts).f1 for line, each in pairs)
    return 100 * total / len(examples)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dev")
    parser.add_argument("--model", default="squad1", help="whatever `qafeatures.load` takes")
    parser.add_argument("--questions", type=int, default=300)
    parser.add_argument("--threads", type=int)
    args = parser.parse_args()
    reader, examples = qafeatures.load(args.model, args.threads), read_examples(args.dev)
    passages: dict[str, dict[str, None]] = defaultdict(dict)
    for example in examples:
        passages[example.document][example.passage] = None
    articles = {title: "\n\n".join(each) for title, each in passages.items()}

    drawn = sorted(random.Random(0).sample(range(len(examples)), args.questions))
    own = [examples[index] for index in drawn]
    joined = [replace(example, passage=articles[example.document]) for example in own]
    size, overlap = reader.manifest.window_size, reader.manifest.window_overlap
    print("| Text | Windows, size and overlap | F1 |\n|---|---|--:|")
    # No article is one window: self-attention's memory grows with the square of a window.
    for text, sample, windows in [
        ("Its own passage", own, (size, overlap)),
        ("Its own passage", own, (100, 32)),
        ("Its article", joined, (size, overlap)),
    ]:
        f1 = f1_with_windows(reader, *windows, sample)
        print(f"| {text} | {windows[0]:,} and {windows[1]} | {f1:.1f} |", flush=True)


if __name__ == "__main__":
    main()
