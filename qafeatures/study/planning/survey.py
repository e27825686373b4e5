"""Reading a study's data once, before any run: to refuse what cannot be used, and to count."""

import json
import logging
from collections.abc import Mapping, Sequence
from copy import deepcopy

from allennlp.common import Params
from allennlp.data import DatasetReader

from qafeatures.corpus import Example, read_examples
from qafeatures.data.reader import QuestionReader, inherit_keys
from qafeatures.errors import UserError
from qafeatures.packages import import_packages
from qafeatures.study.planning.jobs import Config, Job, Plan
from qafeatures.study.planning.slicing import feature_slicings, own_slicings
from qafeatures.study.storage.manifest import Manifest, TrainingData
from qafeatures.study.storage.questions import Slicing
from qafeatures.training.evaluator import check_gold


def survey(manifest: Manifest, plan: Plan, sliced: bool) -> tuple[Manifest, list[Slicing]]:
    """The manifest with its counts of training data, and, if `sliced`, the questions' groups."""
    logging.disable(logging.INFO)
    import_packages(plan.jobs[0].packages)
    examples = {each.name: read_examples(each.path) for each in manifest.evaluation_sets}
    for each in manifest.evaluation_sets:
        check_gold(examples[each.name], each.path)
    judged = examples[manifest.verdict_set.name]
    if manifest.ladder and len(judged) < 2:
        raise UserError(
            f"{manifest.verdict_set.path} has one question, and an interval needs more."
        )
    selection = manifest.selection_set
    if manifest.choose_threshold and all(one.answer_texts for one in examples[selection.name]):
        raise UserError(
            f"`choose_threshold` needs unanswerable questions in the selection set, and "
            f"{selection.path} has none."
        )
    _check_held_out(manifest, examples, {str(job.paths["train"]) for job in plan.jobs})

    counter = _Counter()
    training: dict[str, TrainingData] = {}
    readers: dict[str, Config] = {}
    for job in (job for job in plan.jobs if job.scorings[0].run.seed == manifest.seeds[0]):
        name = job.scorings[0].run.variant
        readers.setdefault(name, _evaluation_reader(job.config))
        for each in manifest.evaluation_sets:
            counter.count(readers[name], each.path)
        if counted := _count_training(job, counter):
            training.setdefault(name, counted)
    manifest = manifest.model_copy(update={"training": training})
    if not sliced:
        return manifest, []
    return manifest, [*feature_slicings(manifest, readers), *own_slicings(plan.slices, judged)]


class _Counter:
    """Most variants choose their questions alike, so each way of choosing is tried once."""

    def __init__(self) -> None:
        self._known: dict[str, TrainingData] = {}

    def count(self, config: Config, path: str) -> TrainingData | None:
        reader = DatasetReader.from_params(Params(deepcopy(config)))
        if not isinstance(reader, QuestionReader):
            return None
        needs = [sorted(getattr(each, "needs", ())) for each in reader.token_indexers.values()]
        choosing = [config | {"token_indexers": sorted(filter(None, needs))}, path]
        if (key := json.dumps(choosing, sort_keys=True)) not in self._known:
            found = reader.selection(path)
            self._known[key] = TrainingData(
                questions=found.questions, used=found.used, left_out=dict(found.left_out)
            )
        return self._known[key]


def _count_training(job: Job, counter: _Counter) -> TrainingData | None:
    run, path, reader = (
        job.scorings[0].run,
        job.config["train_data_path"],
        job.config["dataset_reader"],
    )
    counted = counter.count(reader | {"max_instances": None} if run.size else reader, path)
    if counted and run.size and run.size > counted.used:
        raise UserError(
            f"sizes has {run.size:,}, and {path} has only {counted.used:,} questions that "
            f"{run.variant!r} can train on."
        )
    return counted


def _evaluation_reader(config: Config) -> Config:
    reader = Params(deepcopy(config["validation_dataset_reader"]))
    inherit_keys(reader, config["dataset_reader"])
    return reader.as_dict(quiet=True)


def _check_held_out(
    manifest: Manifest, examples: Mapping[str, Sequence[Example]], training_files: set[str]
) -> None:
    held_out = [each for each in manifest.evaluation_sets if each.role == "held_out"]
    if not held_out:
        return
    selection = manifest.selection_set
    used = {selection.path: examples[selection.name]}
    used |= {path: read_examples(path) for path in sorted(training_files)}
    for path, questions in used.items():
        seen = {(one.passage, one.question) for one in questions if not one.error}
        for each in held_out:
            if shared := sum((one.passage, one.question) in seen for one in examples[each.name]):
                raise UserError(
                    f"{each.path} is not held out: {shared:,} of its questions are also in {path}. "
                    "`qafeatures split` makes parts that share none."
                )
