"""Score the shipped readers, and print the tables of their model cards.

python scripts/score_readers.py
"""

import argparse
from collections.abc import Callable, Iterator
from pathlib import Path

import qafeatures
from qafeatures.corpus import Example, read_examples
from qafeatures.corpus.splitting import SMITH_DEV_ARTICLES
from qafeatures.evaluation.predictions import Prediction
from qafeatures.evaluation.squad import score_predictions

GOLD = {"squad1": "dev-v1.1.json", "squad2": "dev-v2.0.json"}
Group = Callable[[Example], bool]


def asks(*words: str) -> Group:
    return lambda e: bool(e.answer_texts) and e.question.lower().startswith(words)


GROUPS: dict[str, Group] = {
    "All": lambda e: True,
    "Smith's 16 articles, which selected it": lambda e: e.document in SMITH_DEV_ARTICLES,
    "The other articles": lambda e: e.document not in SMITH_DEV_ARTICLES,
    "With an answer": lambda e: bool(e.answer_texts),
    "With no answer": lambda e: not e.answer_texts,
    'Answerable, and begin "When"': asks("when "),
    'Answerable, and begin "Who"': asks("who "),
    'Answerable, and begin "Why"': asks("why "),
    "Every gold answer has over 10 words": lambda e: (
        min((len(text.split()) for text in e.answer_texts), default=0) > 10
    ),
}


def table(name: str, data: Path) -> Iterator[str]:
    examples = read_examples(data / GOLD[name])
    lines = qafeatures.load(name).answer(examples)
    predictions = {str(line["id"]): Prediction(line.get("answer"), None) for line in lines}
    yield f"| Questions of {GOLD[name]} | Count | EM | F1 |\n|---|--:|--:|--:|"
    for title, belongs in GROUPS.items():
        group = list(filter(belongs, examples))
        if title == "All" or 0 < len(group) < len(examples):
            scores = score_predictions(group, predictions)
            yield f"| {title} | {len(group):,} | {scores['exact']:.1f} | {scores['f1']:.1f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--data", type=Path, default=Path("data"), help="where the dev files are")
    args = parser.parse_args()
    for name in GOLD:
        print(f"{name}\n", *table(name, args.data), "", sep="\n", flush=True)


if __name__ == "__main__":
    main()
