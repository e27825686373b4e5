"""Rank features by what they know that a model does not, with no training.

It reorders each model's likeliest answers with each feature's help, and writes a page, a table for
a paper, JSON, and a study file for the survivors.
"""

import argparse
import shlex
import sys
from dataclasses import replace
from pathlib import Path

from qafeatures.corpus.options import add_reading_options, named_columns
from qafeatures.errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "gold", type=Path, help="labelled questions that the models never trained on"
    )
    parser.add_argument(
        "--model",
        action="append",
        default=[],
        help="anything that `ask --model` takes; give it again for each further model",
    )
    parser.add_argument(
        "--predictions",
        action="append",
        default=[],
        metavar="FILE",
        help="a model's ranked candidates: lines with top_answers, or nbest_predictions.json",
    )
    parser.add_argument(
        "--features",
        nargs="+",
        action="extend",
        default=[],
        metavar="NAME_OR_FILE.py",
        help="names in the library, module:function, or files of functions (default: the library)",
    )
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="DIR")
    parser.add_argument(
        "--pipeline",
        metavar="NAME",
        help="the spaCy pipeline, or blank:LANGUAGE, that cuts and annotates the text "
        "(default: each reader's own, and English for a file)",
    )
    parser.add_argument("--threads", type=int, metavar="N", help="for answering (default: up to 4)")
    parser.add_argument("--include-package", action="append", default=[], metavar="PACKAGE")
    add_reading_options(parser)


def run(args: argparse.Namespace) -> None:
    from qafeatures.corpus import require_gold, scorable
    from qafeatures.corpus.checking import check_records
    from qafeatures.corpus.reading import read_records
    from qafeatures.loading import import_spacy_alone, load_reader, needs_no_torch

    args.model, args.predictions = map(list, map(dict.fromkeys, (args.model, args.predictions)))
    if not (args.model or args.predictions):
        raise UserError("Name a model with --model, such as squad1, or a file with --predictions.")
    if not args.pipeline and all(map(needs_no_torch, args.model)):
        import_spacy_alone()
    from qafeatures.features.finding import find_named
    from qafeatures.features.function import FunctionFeature
    from qafeatures.screening import models, report
    from qafeatures.screening.folders import PAGE, require_free
    from qafeatures.screening.screen import run_screen
    from qafeatures.screening.study_file import STUDY_FILE, write_study

    require_free(args.output, "screen", report.TABLE_FILE)
    functions = find_named(args.features)
    for function in functions:
        FunctionFeature(function)  # a mistake is refused before any model is asked
    records = read_records(args.gold, named_columns(args), args.sheet)
    gold = check_records(records)
    require_gold(gold, args.gold)
    labelled, left_out = scorable(gold)
    examples = [each for each in labelled if not each.error]

    kept = args.output / "candidates"
    names = iter(models.short_names([*args.model, *args.predictions]))
    screened = []
    for model in args.model:
        reader = load_reader(model, args.threads, args.include_package)
        screened.append(models.ask_reader(next(names), reader, examples, args.gold, kept))
    screened += [models.read_file(next(names), Path(p), examples, kept) for p in args.predictions]
    if args.pipeline:
        keys = {"tokenizer": args.pipeline, "pipeline": args.pipeline}
        screened = [replace(each, settings=replace(each.settings, **keys)) for each in screened]

    screen = run_screen(examples, screened, functions)
    screen.notes.extend(filter(None, [left_out]))
    if unreadable := len(labelled) - len(examples):
        screen.notes.append(f"{unreadable:,} of the questions cannot be read, and are left out.")
    report.write_report(screen, args.gold, args.output)
    print("\n".join(report.terminal_lines(screen)))
    print(f"Wrote {args.output / PAGE}")
    try:
        questions = list(zip(records, gold, strict=True))
        write_study(screen, next(iter(args.model), None), questions, args.output)
    except UserError as error:
        print(f"note: {STUDY_FILE} was not written: {error}", file=sys.stderr)
        return
    print(f"Next: {_study_command(args, args.output / STUDY_FILE)}")


def _study_command(args: argparse.Namespace, study: Path) -> str:
    """A file of functions that was not found from the working folder needs its own on the path."""
    folders = {str(Path(name).absolute().parent) for name in args.features if ".py" in name}
    outside = sorted(folders.intersection(sys.path) - {str(Path.cwd())})
    words = ["qafeatures", "study", str(study), "-s", str(study.with_name("study"))]
    words += [word for each in args.include_package for word in ("--include-package", each)]
    path = f"PYTHONPATH={shlex.quote(':'.join(outside))} " if outside else ""
    return path + shlex.join(words)
