"""Measure what windows cost a reader: python scripts/measure_windows.py DEV_FILE

A sample of questions is answered on its own passages, with the reader's windows and small ones.
"""

import argparse
import random
import shutil
import tempfile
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
    drawn = sorted(random.Random(0).sample(range(len(examples)), args.questions))
    own = [examples[index] for index in drawn]
    print("| Windows, size and overlap | F1 |\n|---|--:|")
    for size, overlap in (reader.manifest.window_size, reader.manifest.window_overlap), (100, 32):
        print(f"| {size:,} and {overlap} | {f1_with_windows(reader, size, overlap, own):.1f} |")


if __name__ == "__main__":
    main()
