"""Fine-tune a reader on your own labelled questions, calibrate it and export it.

Cross-validation over documents judges the tuned weights against the starting ones, which are kept
unless they are surely beaten.
"""

import argparse
import math
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from qafeatures.commands.ask import MODEL_HELP
from qafeatures.commands.score import print_notes
from qafeatures.corpus import Example, fold, require_gold
from qafeatures.corpus.checking import check_records
from qafeatures.corpus.ids import content_id
from qafeatures.corpus.options import add_reading_options, named_columns
from qafeatures.corpus.precomputed import require_features
from qafeatures.corpus.reading import read_records
from qafeatures.corpus.record import Record, quote
from qafeatures.errors import UserError
from qafeatures.files import require_unused, whole_folder

if TYPE_CHECKING:
    from qafeatures.evaluation.folds import Folds
    from qafeatures.runtime.confidence.judging import Judged
    from qafeatures.runtime.reader import Reader

#: Fewer say too little of a calibration.
FEWEST_QUESTIONS = 30
#: The precision that the table shows, where none was asked for.
_USUAL_PRECISION = 0.9
_UNTOUCHED, _CALIBRATED, _TUNED = "Untouched", "Calibrated", "Fine-tuned and calibrated"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", type=Path, help="a labelled file, in any data format")
    parser.add_argument(
        "-o", "--output", type=Path, required=True, metavar="DIR", help="a new or empty folder"
    )
    parser.add_argument("--model", default="squad1", help=f"where to start: {MODEL_HELP}")
    parser.add_argument(
        "--precision",
        type=float,
        metavar="P",
        help="abstain so that this share of the answers is right, such as 0.9",
    )
    parser.add_argument(
        "--calibrate-only", action="store_true", help="keep the weights, which needs no PyTorch"
    )
    parser.add_argument("--include-package", action="append", default=[], metavar="PACKAGE")
    add_reading_options(parser)


def run(args: argparse.Namespace) -> None:
    from qafeatures.evaluation.folds import Folds
    from qafeatures.runtime.manifest import MANIFEST_FILE, copy_export

    if args.precision is not None and not 0 < args.precision <= 1:
        raise UserError(f"--precision is a share such as 0.9, not {args.precision:g}.")
    require_unused(args.output)
    questions = _read(args)
    folds = Folds([example for _, example in questions])
    with (
        whole_folder(args.output, MANIFEST_FILE) as folder,  # first, since it may not be writable
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch,
    ):
        source, kept = _adapt(args, questions, folds, Path(scratch))
        cut = kept.cut_for(args.precision) if args.precision else None
        strict = {"by_confidence": True, "threshold": 1 - cut.confidence} if cut else {}
        assert kept.calibration
        calibration = kept.calibration.model_copy(update=strict)
        copy_export(source, folder)
        calibration.write(folder)
    print(f"Wrote {args.output}. Give it to `qafeatures ask --model`.")
    if calibration.by_confidence and calibration.threshold is not None:
        answered = cut.coverage if cut else kept.answered.mean()
        print(
            f"It abstains below a confidence of {1 - calibration.threshold:.2f}, and so answered "
            f"{answered:.0%} of the questions"
            + (f", {cut.precision:.0%} of them rightly." if cut else ".")
        )
    if args.precision and not cut:
        most = math.floor(100 * max(kept.assured.values(), default=0)) / 100
        raise UserError(
            f"A precision of {args.precision:g} cannot be reached, so {args.output} has no "
            f"threshold for it. The most that these questions can vouch for is {most:g}."
        )


def _read(args: argparse.Namespace) -> list[tuple[Record, Example]]:
    records = read_records(args.data, named_columns(args), args.sheet)
    examples = check_records(records)
    require_gold(examples, args.data)
    usable = [(r, x) for r, x in zip(records, examples, strict=True) if not x.rejection]
    if bad := [example for example in examples if example.rejection]:
        print_notes(
            f"{len(bad):,} of {len(examples):,} questions are left out, such as "
            f"{quote(bad[0].id)}. `qafeatures check` says why."
        )
    if (count := sum(bool(example.label) for _, example in usable)) < FEWEST_QUESTIONS:
        raise UserError(
            f"Adapting takes at least {FEWEST_QUESTIONS} questions with an answer, and "
            f"{args.data} has {count}."
        )
    return usable


def _adapt(
    args: argparse.Namespace, questions: list[tuple[Record, Example]], folds: "Folds", scratch: Path
) -> tuple[Path, "Judged"]:
    """The folder of the weights to keep, and how they were judged."""
    from qafeatures.evaluation.verdicts import ALPHA
    from qafeatures.runtime.confidence.judging import as_it_is, cross_calibrated

    start, tuner = _open(args, scratch), None
    require_features(folds.examples, start.precomputed, args.data)
    name, before = args.data.name, start.calibration
    passages = {content_id("", fold(example.passage)) for example in folds.examples}
    if before and (seen := passages.intersection(before.tuned_on)):
        raise UserError(
            f"{args.model} was fine-tuned on {len(seen):,} of the passages in {args.data}, which "
            "would flatter it. Start from the reader that it was adapted from."
        )
    if before and before.by_confidence and not args.precision:
        print_notes(f"{args.model}'s threshold is not kept. --precision chooses a new one.")
    if not args.calibrate_only:
        from qafeatures.training.adapting import Tuner

        tuner = Tuner(start, questions, scratch, args.include_package)
    rows = {_UNTOUCHED: as_it_is(start, folds.examples)}
    print_notes(*{line.get("warning") for line in rows[_UNTOUCHED].lines})
    rows[_CALIBRATED] = cross_calibrated([start] * len(folds.places), folds, name, before)
    if tuner:
        readers = [tuner.tune(but=places) for places in folds.places]
        rows[_TUNED] = cross_calibrated(readers, folds, name, before)
    print(*_table(rows, folds, args.precision or _USUAL_PRECISION), sep="\n", flush=True)
    if tuner:
        gain = folds.gain(rows[_TUNED].f1s, rows[_CALIBRATED].f1s, ALPHA)
        print(
            f"Fine-tuning changes F1 by {gain.estimate:+.1f}, with a 95% interval of "
            f"[{gain.low:+.1f}, {gain.high:+.1f}], so the "
            f"{'tuned' if gain.low > 0 else 'starting'} weights are kept.",
            flush=True,
        )
        if gain.low > 0 and (calibration := rows[_TUNED].calibration):
            calibration.tuned_on = sorted(passages.union(calibration.tuned_on))
            return tuner.tune().folder, rows[_TUNED]
    return start.folder, rows[_CALIBRATED]


def _open(args: argparse.Namespace, scratch: Path) -> "Reader":
    from qafeatures.loading import load_for_command

    if args.calibrate_only:
        return load_for_command(args.model, None, args.include_package)
    try:
        from qafeatures.training.adapting import trainable
    except ModuleNotFoundError as error:
        raise UserError(
            f"Fine-tuning needs the training stack, and {error.name} is missing. "
            "Run `qafeatures setup`, or add --calibrate-only."
        ) from None
    return trainable(args.model, scratch / "start", args.include_package)


def _table(rows: dict[str, "Judged"], folds: "Folds", precision: float) -> Iterator[str]:
    documents, passages = zip(*((x.document, x.passage) for x in folds.examples), strict=True)
    units = "documents"
    if folds.unit != "article" or len(set(documents)) == len(set(passages)):
        units = "passages, for want of five titled documents"
    yield f"{len(folds.examples):,} questions, in {len(folds.places)} folds of {units}:"
    last = f"Answered at {100 * precision:g}% precision"
    yield f"{'':{len(_TUNED)}}     F1  Calibration error  {last}"
    for title, row in rows.items():
        figures = ""
        if (error := row.calibration_error) is not None:
            cut = row.cut_for(precision)
            figures = f"  {error:17.3f}  {cut.coverage if cut else 0:{len(last)}.0%}"
        yield f"{title:{len(_TUNED)}}  {row.f1s.mean():5.1f}{figures}"
