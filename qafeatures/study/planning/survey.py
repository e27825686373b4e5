"""Reading a study's data once, before any run.

The survey refuses data that cannot be used, finds the test questions that the models will already
have seen, counts what training leaves out, and groups the questions for the report.
"""

import json
import logging
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from allennlp.common import Params
from allennlp.common.checks import ConfigurationError
from allennlp.common.from_params import create_kwargs
from allennlp.data import DatasetReader, Vocabulary
from more_itertools import flatten

from qafeatures.corpus import Example, fold, read_examples, scorable
from qafeatures.corpus.example import quote
from qafeatures.corpus.fingerprint import Fingerprint, read_fingerprint
from qafeatures.data.fields import metadata_of
from qafeatures.data.reader import QuestionReader
from qafeatures.errors import UserError
from qafeatures.evaluation.slices import Slice, number_groups, own_groups
from qafeatures.features.base import count_all
from qafeatures.features.marks import is_flag, marked_answers, passage_values, shown
from qafeatures.packages import import_packages
from qafeatures.study.planning.jobs import Config, Job, Plan
from qafeatures.study.storage.manifest import EvaluationSet, StudyManifest, TrainingData
from qafeatures.study.storage.records import Slicing
from qafeatures.training.checks import configuration_fault, evaluation_keys
from qafeatures.training.evaluator import check_gold
from qafeatures.training.fine_tuning import FINE_TUNE_KEY, as_run_folder

#: A table with more columns than this cannot be read, and its groups are mostly noise.
MAX_GROUPS = 30
#: If the models have seen more than this share of a set, it overlaps their data, and is refused.
MAX_SEEN_SHARE = 0.1


def survey(
    manifest: StudyManifest, plan: Plan, sliced: bool
) -> tuple[StudyManifest, list[Slicing]]:
    """Read and check the study's data.

    Args:
        manifest: The plan's manifest.
        plan: The plan, whose jobs name the data.
        sliced: Whether to group the verdict set's questions, which computes the features.

    Returns:
        The manifest with its counts and seen questions filled in, and the groupings.
    """
    logging.disable(logging.INFO)
    import_packages(plan.jobs[0].packages)
    examples, sets = {}, []
    for each in manifest.evaluation_sets:
        check_gold(whole := read_examples(each.path), each.path)
        examples[each.name] = scorable(whole)[0]
        sets.append(each.model_copy(update={"unlabelled": len(whole) - len(examples[each.name])}))
    training_files = sorted({str(job.paths["train"]) for job in plan.jobs})
    starting_models = {name for job in plan.jobs if (name := job.config.get(FINE_TUNE_KEY))}
    sets = with_overlaps(
        sets,
        examples,
        training={path: read_examples(path) for path in training_files},
        fingerprints={name: _fingerprint(name) for name in sorted(starting_models)},
    )
    manifest = manifest.model_copy(update={"evaluation_sets": sets})
    _check_sets_suit_design(manifest, examples)

    counts: dict[str, TrainingData] = {}
    training: dict[str, TrainingData] = {}
    dataset_readers: dict[str, Config] = {}
    for job in (job for job in plan.jobs if job.run.seed == manifest.seeds[0]):
        name = job.run.variant
        dataset_readers.setdefault(name, evaluation_keys(job.config))
        for each in sets:
            _count(dataset_readers[name], each.path, counts)  # which refuses an unusable file
        if counted := _count_training(job, counts):
            training.setdefault(name, counted)
    manifest = manifest.model_copy(update={"training": training})
    if not sliced:
        return manifest, []
    own = _own_slicings(plan.slices, examples[manifest.verdict_set.name])
    return manifest, [*_feature_slicings(manifest, dataset_readers), *own]


def _check_sets_suit_design(
    manifest: StudyManifest, examples: Mapping[str, Sequence[Example]]
) -> None:
    judged, selection = manifest.verdict_set, manifest.selection_set
    if manifest.ladder and len(examples[judged.name]) < 2:
        raise UserError(f"{judged.path} has one question, and an interval needs more.")
    unanswerable = {str(one.id) for one in examples[selection.name] if not one.answer_texts}
    if manifest.choose_threshold and not unanswerable - selection.seen_ids:
        raise UserError(
            f"`choose_threshold` needs unanswerable questions in the selection set, and "
            f"{selection.path} has none{' that is new to the models' * bool(unanswerable)}."
        )


def with_overlaps(
    sets: Sequence[EvaluationSet],
    examples: Mapping[str, Sequence[Example]],
    training: Mapping[str, Sequence[Example]],
    fingerprints: Mapping[str, Fingerprint],
) -> list[EvaluationSet]:
    """Find the questions and passages of each set that the models will already have seen.

    A question is seen if the same one, on the same passage, is in the training data, is in the
    selection set, or trained a starting model. Letter case and spacing make no difference.

    Args:
        sets: The evaluation sets.
        examples: Each set's labelled questions, by the set's name.
        training: Each training file's questions, by its path.
        fingerprints: The fingerprint of each model that is fine-tuned, by its name.

    Returns:
        The sets, with `seen` and `shared_passages` filled in.

    Raises:
        UserError: So much of a set is seen that it is a real overlap.
    """
    folded = cache(fold)  # a passage comes back with each of its questions

    def texts(questions: Sequence[Example]) -> set[tuple[str, str]]:
        return {(folded(one.passage), fold(one.question)) for one in questions if not one.error}

    selection = next(each for each in sets if each.role == "selection")
    trained = [("training", path, texts(questions)) for path, questions in training.items()]
    selected = [("selection", selection.path, texts(examples[selection.name]))]
    updated = []
    for each in sets:
        asked = [one for one in examples[each.name] if not one.error]
        seen: dict[str, dict[str, None]] = defaultdict(dict)
        passages: set[str] = set()
        for place, path, known in trained if each is selection else trained + selected:
            shared = [one for one in asked if (folded(one.passage), fold(one.question)) in known]
            if len(shared) > MAX_SEEN_SHARE * len(asked):
                raise _overlap_error(each, shared, f"are also in {path}")
            passages |= {passage for passage, _ in known} & {folded(one.passage) for one in asked}
            seen[place] |= dict.fromkeys(str(one.id) for one in shared)
        for name, fingerprint in fingerprints.items():
            shared = [one for one in asked if one in fingerprint]
            seen["starting_model"] |= dict.fromkeys(str(one.id) for one in shared)
            # Validation cannot leave questions out, but a held-out set needs only two unseen ones.
            unseen = len(asked) - len(set(flatten(seen.values())))
            many = len(shared) > MAX_SEEN_SHARE * len(asked)
            if many and (each is selection or unseen < 2):
                raise _overlap_error(each, shared, f"trained {name}")
        by_place = {place: list(ids) for place, ids in seen.items() if ids}
        updated.append(each.model_copy(update={"seen": by_place, "shared_passages": len(passages)}))
    return updated


def _overlap_error(scored: EvaluationSet, shared: Sequence[Example], where: str) -> UserError:
    fault = "cannot select the weights" if scored.role == "selection" else "is not held out"
    return UserError(
        f"the set {scored.name} in {scored.path} {fault}: {len(shared):,} of its questions "
        f"{where}, such as {quote(shared[0].question)} (id {shared[0].id}). Use questions that "
        "the models have not seen. `qafeatures split` makes parts that share none."
    )


def _fingerprint(starting_model: str) -> Fingerprint:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        return read_fingerprint(as_run_folder(starting_model, Path(scratch)))


def _count(config: Config, path: str, known: dict[str, TrainingData]) -> TrainingData | None:
    """Count the questions that a dataset reader uses. `known` keeps each way of choosing them."""
    dataset_reader = DatasetReader.from_params(Params(deepcopy(config)))
    if not isinstance(dataset_reader, QuestionReader):
        return None
    needs = [sorted(getattr(each, "needs", ())) for each in dataset_reader.token_indexers.values()]
    choosing = [config | {"token_indexers": sorted(filter(None, needs))}, path]
    if (key := json.dumps(choosing, sort_keys=True)) not in known:
        found = dataset_reader.selection(path)
        known[key] = TrainingData(
            questions=found.questions, used=found.used, left_out=dict(found.left_out)
        )
    return known[key]


def _count_training(job: Job, known: dict[str, TrainingData]) -> TrainingData | None:
    run, path = job.run, job.config["train_data_path"]
    unlimited = {"max_instances": None} if run.size else {}
    counted = _count(job.config["dataset_reader"] | unlimited, path, known)
    if counted and run.size and run.size > counted.used:
        raise UserError(
            f"sizes has {run.size:,}, and {path} has only {counted.used:,} questions that "
            f"{run.variant!r} can train on."
        )
    return counted


def build_slices(entries: Sequence[str | Config]) -> dict[str, Slice]:
    """Build the user's slices from their entries in the study file, by title."""
    built: dict[str, Slice] = {}
    for entry in entries:
        params = {"type": entry} if isinstance(entry, str) else deepcopy(entry)
        name = str(params.pop("type", ""))
        try:
            kind: Any = Slice.by_name(name)
            made = kind(**create_kwargs(kind.__init__, kind, Params(params)))
        except (ConfigurationError, TypeError, UserError) as error:
            cause = configuration_fault(error)
            raise UserError(f"the slice {name!r} cannot be built: {cause}") from None
        title = made.title or name
        built[f"{title} ({len(built) + 1})" if title in built else title] = made
    return built


def _own_slicings(
    entries: Sequence[str | Config], examples: Sequence[Example]
) -> Iterator[Slicing]:
    for title, each in build_slices(entries).items():
        groups, members = own_groups(each, examples)
        if len(groups) > MAX_GROUPS:
            raise UserError(
                f"{type(each).__name__} makes {len(groups):,} groups, and a slice may make "
                f"{MAX_GROUPS}. Merge the small ones."
            )
        yield Slicing(title=title, groups=groups, members=members)


def _feature_slicings(
    manifest: StudyManifest, dataset_readers: Mapping[str, Config]
) -> Iterator[Slicing]:
    """Group the questions by whether a feature marks the gold answer.

    This is done for each flag that sets a variant apart from its reference. A shuffled control is
    grouped by the real feature. `dataset_readers` holds each trained variant's config for
    evaluation.
    """
    concerned: dict[str, list[str]] = {}
    for variant in (each for each in manifest.variants if each.reference):
        sides = [
            dataset_readers[each.trained]
            for each in (variant, manifest.variant(variant.reference or ""))
        ]
        ours, theirs = (side.get("token_indexers", {}) for side in sides)
        for name in sorted(n for n in ours | theirs if ours.get(n) != theirs.get(n)):
            side = sides[name not in ours]
            feature = side["token_indexers"][name]
            if isinstance(feature, dict) and feature.get("type") == "shuffled":
                feature = feature["indexer"]
            alone = side | {"token_indexers": {name: feature}, "max_instances": None}
            concerned.setdefault(json.dumps(alone, sort_keys=True), []).append(variant.name)
    for config, variants in concerned.items():
        dataset_reader = DatasetReader.from_params(Params(json.loads(config)))
        if not isinstance(dataset_reader, QuestionReader):
            continue
        (name,) = dataset_reader.token_indexers
        marker = shown(dataset_reader.token_indexers).get(name)
        if marker is None or marker.gives_ids:
            continue
        every = map(metadata_of, dataset_reader.read(manifest.verdict_set.path))
        questions = [each for each in every if not each.example.unlabelled]
        vocabulary = Vocabulary(count_all([marker], (each.pair for each in questions)))
        rows = passage_values(marker, questions, vocabulary)
        if is_flag(marker, values := np.concatenate(rows)) and 0 < values.mean() < 1:
            groups, members = number_groups(marked_answers(rows, questions))
            title = f"{name} marks the gold answer"
            yield Slicing(title=title, variants=variants, groups=groups, members=members)
