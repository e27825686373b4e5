"""Score the shipped readers, and print the tables of their model cards.

python scripts/score_readers.py [READER ...] [--calibrate]

An export of your own is scored as squad1 is, unless its name begins with "squad2".
"""

import argparse
import math
import random
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import fmean, stdev

import qafeatures
from qafeatures.adaptation.calibrating import calibrate, gather, in_its_document, on_another_subject
from qafeatures.corpus import Example, read_examples
from qafeatures.corpus.splitting import SMITH_DEV_ARTICLES
from qafeatures.evaluation.confidence import calibration_error, cuts, widest_cut
from qafeatures.evaluation.scoring import Scores
from qafeatures.runtime.shipped import NAMES

#: Of the questions that are fitted on, this many are also asked of their whole article.
SEARCHES = 1500
#: The questions that are drawn from the other articles to judge a calibration.
SAMPLE = 2000
Group = Callable[[Example], bool]


def gold(name: str) -> str:
    return "dev-v2.0.json" if Path(name).name.startswith("squad2") else "dev-v1.1.json"


def asks(*words: str) -> Group:
    return lambda e: bool(e.answer_texts) and e.question.lower().startswith(words)


GROUPS: dict[str, Group] = {
    "All": lambda e: True,
    "Smith's 16 articles, on which it was selected": lambda e: e.document in SMITH_DEV_ARTICLES,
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
    examples = read_examples(data / gold(name))
    lines = list(qafeatures.load(name).answer(examples))
    yield f"| Questions of {gold(name)} | Count | EM | F1 |\n|---|--:|--:|--:|"
    for title, belongs in GROUPS.items():
        group = list(filter(belongs, examples))
        if title == "All" or 0 < len(group) < len(examples):
            scores = qafeatures.score(group, lines)
            yield f"| {title} | {len(group):,} | {scores.exact:.1f} | {scores.f1:.1f} |"


def fit(name: str, data: Path, searches: int) -> None:
    reader = qafeatures.load(name)
    chosen = [e for e in read_examples(data / gold(name)) if e.document in SMITH_DEV_ARTICLES]
    source = f"{len(chosen):,} questions of Smith's 16 articles in {gold(name)}"
    cases = gather(reader, chosen, chosen, min(searches, SEARCHES))
    calibrate([cases], source, start=None).write(reader.folder)


def trust_table(name: str, data: Path, searches: int) -> Iterator[str]:
    """On articles that no fit has seen. A reader that learnt to abstain is judged on paragraphs."""
    reader = qafeatures.load(name)
    unseen = [e for e in read_examples(data / gold(name)) if e.document not in SMITH_DEV_ARTICLES]
    asked = [unseen[n] for n in sorted(random.Random(0).sample(range(len(unseen)), SAMPLE))]
    columns = "F1 | Abstains | Calibration error | Answered at 90% precision"
    yield f"| {SAMPLE:,} questions | {columns} |"
    yield "|---|--:|--:|--:|--:|"
    lines = list(reader.answer(asked))
    own = qafeatures.score(asked, lines)
    yield row("Its paragraph", own)
    by_score = qafeatures.score(asked, lines, prediction_columns={"confidence": "score"})
    yield row("The same, with `score` as the confidence", by_score)
    if reader.manifest.abstains:
        return
    forced = qafeatures.score(asked, reader.answer(asked, threshold=1))
    yield row("The same, never abstaining", forced)
    moved = on_another_subject(asked, unseen)
    abstains = fmean(not line["answer"] for line in reader.answer(moved))
    yield f"| Another article's paragraph | | {abstains:.1%} | | |"
    step = math.ceil(SAMPLE / searches)
    some = asked[::step]
    searched = qafeatures.score(some, reader.answer(in_its_document(some, unseen)))
    yield row("Its whole article" + f", for {len(some):,} of them" * (step > 1), searched)
    losses = [a - b for a, b in zip(own.f1s[::step], searched.f1s, strict=True)]
    margin = 1.96 * stdev(losses) / len(losses) ** 0.5
    yield f"\nThe whole article costs {fmean(losses):.1f} ± {margin:.1f} F1."


def row(title: str, scores: Scores) -> str:
    abstains = fmean(not line.answer for line in scores.predictions)
    error, answered = confidence_figures(scores)
    return f"| {title} | {scores.f1:.1f} | {abstains:.1%} | {error:.3f} | {answered:.0%} |"


def confidence_figures(scores: Scores) -> tuple[float, float]:
    """The calibration error, and the share of the questions that is answered at 90% precision."""
    pairs = zip(scores.predictions, scores.answer_scores, strict=True)
    given = [(line.confidence, each.is_right) for line, each in pairs if line.answer]
    confidences, rights = zip(*given, strict=True)
    cut = widest_cut(cuts(confidences, rights, len(scores.examples)), 0.9)
    return calibration_error(confidences, rights), cut.coverage if cut else 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("readers", nargs="*", default=NAMES)
    parser.add_argument("--data", type=Path, default=Path("data"), help="where the dev files are")
    parser.add_argument("--calibrate", action="store_true", help="first refit calibration.json")
    parser.add_argument(
        "--searches", type=int, default=SAMPLE, help="the most questions on whole articles"
    )
    args = parser.parse_args()
    for name in args.readers:
        if args.calibrate:
            fit(name, args.data, args.searches)
        print(f"{name}\n", *table(name, args.data), "", sep="\n", flush=True)
        print(*trust_table(name, args.data, args.searches), "", sep="\n", flush=True)


if __name__ == "__main__":
    main()
