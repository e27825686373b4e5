"""How often a model's export gives the model's own answer, both in fp32.

python scripts/compare_export.py runs/em/model.tar.gz data/dev-v1.1.json
"""

import argparse
import random

from allennlp.predictors import Predictor

import qafeatures
import qafeatures.plugin
from qafeatures.corpus import read_examples


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("model", help="an archive or a run folder")
    parser.add_argument("file", help="a data file")
    parser.add_argument("--questions", type=int, default=1000, help="how many to draw from it")
    args = parser.parse_args()

    examples = [example for example in read_examples(args.file) if not example.error]
    examples = random.Random(0).sample(examples, min(args.questions, len(examples)))
    predictor = Predictor.from_path(args.model, overrides={"model.precision": "fp32"})
    expected = predictor.predict_batch_instance(
        predictor._dataset_reader.examples_to_instances(examples)
    )
    pairs = list(zip(qafeatures.load(args.model).answer(examples), expected, strict=True))
    same = sum((a["start"], a["end"]) == (b["start"], b["end"]) for a, b in pairs)
    gap = max(abs(a["score"] - b["score"]) for a, b in pairs)
    print(f"{same:,} of {len(pairs):,} answers are the same. Scores differ by at most {gap:.1e}.")


if __name__ == "__main__":
    main()
