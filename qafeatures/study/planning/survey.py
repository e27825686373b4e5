"""Reading a study's data once, before any run: to refuse what cannot be used, and to count."""

import json
import logging
from copy import deepcopy

from allennlp.common import Params
from allennlp.data import DatasetReader

from qafeatures.corpus import read_examples, scorable
from qafeatures.data.reader import QuestionReader, inherit_keys
from qafeatures.errors import UserError
from qafeatures.packages import import_packages
from qafeatures.study.planning.jobs import Config, Job, Plan
from qafeatures.study.planning.overlap import shared_passages
from qafeatures.study.planning.slicing import feature_slicings, own_slicings
from qafeatures.study.storage.manifest import Manifest, TrainingData
from qafeatures.study.storage.questions import Slicing
from qafeatures.training.evaluator import check_gold


def survey(manifest: Manifest, plan: Plan, sliced: bool) -> tuple[Manifest, list[Slicing]]:
    """The manifest with its counts of questions, and, if `sliced`, the questions' groups."""
    logging.disable(logging.INFO)
    import_packages(plan.jobs[0].packages)
    sets = manifest.evaluation_sets
    whole = {each.name: read_examples(each.path) for each in sets}
    for each in sets:
        check_gold(whole[each.name], each.path)
    examples = {name: scorable(questions)[0] for name, questions in whole.items()}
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
    files = sorted({str(job.paths["train"]) for job in plan.jobs})
    shared = shared_passages(sets, examples, {path: read_examples(path) for path in files})
    sets = [
        each.model_copy(
            update={
                "shared_passages": shared[each.name],
                "unlabelled": len(whole[each.name]) - len(examples[each.name]),
            }
        )
        for each in sets
    ]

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
    manifest = manifest.model_copy(update={"training": training, "evaluation_sets": sets})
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
