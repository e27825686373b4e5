"""`qafeatures.screen`: rank features by what they know that a model does not."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeGuard

import numpy as np
from more_itertools import always_iterable, map_reduce

from qafeatures.corpus import Data, LabelledData, fold, read_labelled
from qafeatures.corpus.splitting import seeded_split
from qafeatures.correcting.candidates import (
    CandidateTable,
    candidates_of_predictions,
    candidates_of_reader,
    digest,
)
from qafeatures.correcting.texts import Texts, TextSettings, usable_features
from qafeatures.errors import UserError
from qafeatures.evaluation.folds import FOLDS, Folds
from qafeatures.evaluation.intervals import corrected_alpha
from qafeatures.features.function import FunctionFeature
from qafeatures.features.given import make_features, named_files
from qafeatures.loading import load_reader
from qafeatures.runtime.reader import Reader
from qafeatures.screening.findings import PROMISING, Findings, Screener
from qafeatures.screening.report import ScreenedModel, ScreenResult
from qafeatures.screening.study_file import Origin, Question, plan_study

ModelName = str | os.PathLike[str]

#: In percent. The test part is for the study that follows the screen.
_SHARES = {"screened": 80.0, "test": 20.0}
#: The last screen's, by their questions, text settings and candidates.
_recent_screeners: dict[tuple[str, TextSettings, str], Screener] = {}


@dataclass(frozen=True)
class _Model:
    name: str
    #: For every labelled question.
    candidates: CandidateTable
    origin: Origin


def screen(
    data: Data,
    model: ModelName | Reader | Sequence[ModelName | Reader] | None = None,
    features: Sequence[Callable | str | Path] | None = None,
    *,
    predictions: Data | None = None,
    test: Data | None = None,
    pipeline: str | None = None,
    threads: int | None = None,
    include_package: str | Sequence[str] = (),
    columns: Mapping[str, str] | None = None,
    sheet: str | None = None,
) -> ScreenResult:
    """Rank features by what they know that a model does not, with no training.

    It fits a correction with each feature, which reorders the model's likeliest answers, and judges
    that by cross-validation over articles. `adapt` ships the same correction. A second screen in
    the same process fits only the features whose values changed.

    Args:
        data: Labelled questions: a path, a list of dicts, a DataFrame or a `datasets.Dataset`.
            Any that a model was trained on are left out.
        model: What `qafeatures.load` takes or returns, or a list of those.
        features: Functions, names in the library, "module:function" references or `.py` files.
            By default, the whole library.
        predictions: A model's ranked candidates, in place of a model or beside one: transformers'
            n-best lists, or lines with `top_answers`. Give them in memory, as a path, or as a list
            of paths.
        test: Other labelled questions, on which the study that `save` writes will test. By default
            a fifth of `data` is kept from the screen for that.
        pipeline: The spaCy pipeline, or "blank:LANGUAGE", that cuts and annotates the text. By
            default it is each model's own, and English for predictions.
        threads: How many threads answer the questions. By default, up to 4.
        include_package: Packages of your own whose code a model may run.
        columns: The column or key of each role in `data` and `test`, where the guess is wrong.
        sheet: Which sheet of `data` to read, if it is a workbook.

    Returns:
        The result. Its `rows` have each feature's `f1`, `gain`, `low`, `high` and `verdict` on each
        model, and `save(folder)` writes the page, the table, the JSON and the study.

    Example:
        def has_digit(text):
            return [any(map(str.isdigit, word)) for word in text.words]

        found = qafeatures.screen("dev.json", model="squad1", features=[has_digit, "bigram_match"])
        print(found)
    """
    readers, rankings = list(always_iterable(model, (str, Mapping))), _listed(predictions)
    if not all(_is_path(each) or isinstance(each, Reader) for each in readers):
        raise UserError(
            "`model` takes names, paths and loaded readers. Give features as `features=`, and a "
            "model's output as `predictions=`."
        )
    if not (readers or rankings):
        raise UserError("Name a model to screen, such as squad1, or give its ranked predictions.")
    given = None if features is None else make_features(features)
    if given == []:
        raise UserError("There are no features to screen. Name some, or none for the library.")
    labelled = read_labelled(data, columns, sheet)
    own_test = None if test is None else read_labelled(test, columns)
    screened, kept, notes = _divide(labelled, own_test)

    packages = list(always_iterable(include_package))
    trusted = [*packages, *named_files(given or ())]
    models = list(_ask(list(dict.fromkeys(readers)), rankings, labelled, threads, trusted))
    if pipeline:
        models = [replace(each, origin=each.origin.with_pipeline(pipeline)) for each in models]
    is_trained_on = np.any([each.candidates.trained_on for each in models], axis=0)
    screened, kept = ([n for n in part if not is_trained_on[n]] for part in (screened, kept))
    notes += _trained_on_notes(models, left=len(screened))

    usable = {}
    for settings in dict.fromkeys(each.origin.settings for each in models):
        found, skipped = usable_features(given, settings)
        usable[settings] = [each for each in found if each.reference != "noise"]  # a placebo
        notes += skipped
    tests = sum(len(usable[each.origin.settings]) for each in models)
    screeners = _screeners(models, labelled, screened, usable)
    results = []
    for each, screener in zip(models, screeners, strict=True):
        alphas = corrected_alpha(tests), corrected_alpha(len(models))
        findings = screener.screen(usable[each.origin.settings], *alphas)
        f1s = each.candidates.answer_f1[~each.candidates.trained_on]
        results.append(ScreenedModel(each.name, float(f1s.mean()), len(f1s), findings))

    folds, first = screeners[0].folds, models[0]
    study = plan_study(
        first.name,
        first.origin,
        results[0].findings,
        screened=_questions(labelled, screened),
        test=_questions(own_test) if own_test else _questions(labelled, kept),
        by_passage=folds.unit == "passage",
        packages=packages,
    )
    adapt_arguments = None
    if readers and _is_path(data) and _is_path(readers[0]):
        words = _feature_words(given, results[0].findings)
        words += [word for each in packages for word in ("--include-package", each)]
        words += ["--columns", *map("=".join, columns.items())] if columns else []
        words += ["--sheet", sheet] if sheet else []
        adapt_arguments = [os.fspath(data), "--model", os.fspath(readers[0]), *words]
    return ScreenResult(
        data=labelled.name,
        questions=len(screened),
        test_questions=len(kept),
        unit=folds.unit,
        units=int(folds.units.max()) + 1,
        tests=max(1, tests),
        models=results,
        study=study,
        adapt_arguments=adapt_arguments,
        notes=list(dict.fromkeys(notes)),
    )


def _feature_words(given: Sequence[FunctionFeature] | None, findings: Findings) -> list[str]:
    """The flag that gives `adapt` all of the user's features, or the library's promising ones."""
    if given is None:
        found = (each for each in findings.features if each.gains.verdict == PROMISING)
        given = [each.feature for each in found if each.feature]
    names = []
    for file, features in map_reduce(given, lambda feature: feature.file).items():
        own = [each.reference.rpartition(":")[2] for each in features if each.reference]
        if not file:
            names += own
            continue
        path = file.relative_to(Path.cwd()) if file.is_relative_to(Path.cwd()) else file
        whole = len(own) == len(make_features(file))
        names += [str(path)] if whole else [f"{path}:{name}" for name in own]
    return ["--features", *names] if names else []


def _listed(predictions: Data | None) -> list[Data]:
    """A list holds several models' files if it has only paths, and otherwise one model's lines."""
    if isinstance(predictions, list | tuple) and all(map(_is_path, predictions)):
        return list(dict.fromkeys(predictions))
    return [] if predictions is None else [predictions]


def _is_path(value: object) -> TypeGuard[ModelName]:
    return isinstance(value, str | os.PathLike)


def _divide(
    labelled: LabelledData, own_test: LabelledData | None
) -> tuple[list[int], list[int], list[str]]:
    """The places of the questions to screen and of those to keep for a test, and notes on the rest.

    The division depends on the data alone, so no screen of a file ever sees the kept part, whatever
    its models and features.
    """
    examples, notes = labelled.examples, list(labelled.notes)
    places = [place for place, each in enumerate(examples) if not each.error]
    if unreadable := len(examples) - len(places):
        notes.append(f"{unreadable:,} of the questions cannot be read, and are not screened.")
    if own_test:
        passages = set(map(fold, {each.passage for each in own_test.examples}))
        apart = [place for place in places if fold(examples[place].passage) not in passages]
        if not apart:
            raise UserError(f"Every passage of {labelled.name} is in the test questions too.")
        if shared := len(places) - len(apart):
            notes.append(f"{shared:,} of the questions are on test passages, and are not screened.")
        return apart, [], notes
    readable = [examples[place] for place in places]
    parts = seeded_split(readable, _SHARES, 0, by_passage=Folds(readable).unit == "passage")
    # One huge article can overfill the test part, and then the screen should have it.
    kept, screened = ([places[n] for n in part] for part in sorted(parts.values(), key=len))
    if len({fold(examples[place].passage) for place in screened}) < len(FOLDS):
        return places, [], notes
    return screened, kept, notes


def _questions(data: LabelledData, places: Sequence[int] | None = None) -> list[Question]:
    every = list(zip(data.records, data.examples, strict=True))
    return every if places is None else [every[place] for place in places]


def _ask(
    readers: Sequence[ModelName | Reader],
    rankings: Sequence[Data],
    labelled: LabelledData,
    threads: int | None,
    trusted: Sequence[str],
) -> Iterator[_Model]:
    """Get each model's candidates. Only one reader that is named here is in memory at a time."""
    places = [each.folder if isinstance(each, Reader) else each for each in readers]
    paths = [os.fspath(x) if _is_path(x) else "predictions" for x in (*places, *rankings)]
    names = iter(_short_names(paths))
    for given, place, name in zip(readers, places, names, strict=False):
        reader = given if isinstance(given, Reader) else load_reader(given, threads, trusted)
        yield _Model(name, candidates_of_reader(reader, labelled, name), Origin.of(reader, place))
    for ranking, name in zip(rankings, names, strict=True):
        yield _Model(name, candidates_of_predictions(ranking, labelled), Origin())


def _short_names(paths: Sequence[str]) -> list[str]:
    """The last part of each path that says something, or all of it where two would be alike."""
    usual = {"model.tar.gz", "nbest_predictions.json"}
    parts = (
        next((p for p in reversed(Path(each).parts) if p not in usual), each) for each in paths
    )
    short = [re.sub(r"-[0-9a-f]{12}$", "", part) for part in parts]  # the key of a study's run
    uses = Counter(short)
    return [name if uses[name] == 1 else whole for name, whole in zip(short, paths, strict=True)]


def _trained_on_notes(models: Sequence[_Model], left: int) -> list[str]:
    counts = {each.name: int(each.candidates.trained_on.sum()) for each in models}
    causes = [f"{name} was trained on {n:,} of these questions" for name, n in counts.items() if n]
    if causes and left < len(FOLDS):
        raise UserError(
            f"{causes[0]}, which leaves too few to judge it on. Give questions that it "
            "has never seen."
        )
    return [f"{cause}. They are left out of the screen, and of its F1." for cause in causes]


def _screeners(
    models: Sequence[_Model],
    labelled: LabelledData,
    places: Sequence[int],
    features: Mapping[TextSettings, Sequence[FunctionFeature]],
) -> list[Screener]:
    """One for each model. The last screen's are reused where their inputs are the same."""
    examples = [labelled.examples[place] for place in places]
    data_key = digest(ascii(examples).encode())
    recent = {key: each for key, each in _recent_screeners.items() if key[0] == data_key}
    _recent_screeners.clear()
    folds = next((each.folds for each in recent.values()), None) or Folds(examples)
    texts = {settings: Texts(examples, settings) for settings in features}
    texts |= {settings: each.texts for (_, settings, _), each in recent.items()}
    screeners = []
    for model in models:
        settings, candidates = model.origin.settings, model.candidates.take(places)
        texts[settings].annotate(features[settings])
        key = data_key, settings, digest(*vars(candidates).values())
        screeners.append(recent.get(key) or Screener(texts[settings], folds, candidates))
        _recent_screeners[key] = screeners[-1]
    return screeners
