"""From a study file to checked configs, a key for each run, and the jobs that do the runs."""

import functools
import logging
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from pathlib import Path

import torch
from allennlp.common import Params

from qafeatures.errors import UserError
from qafeatures.study.definition import Definition
from qafeatures.study.folder import StudyFolder
from qafeatures.study.inputs import Inputs, content_hash, find_inputs
from qafeatures.study.jobs import CPU, Config, Job, Plan, Scoring
from qafeatures.study.preload import import_packages
from qafeatures.study.records import EvaluationSet, Manifest, Run, Variant, run_key
from qafeatures.study.schema import VariantEntry
from qafeatures.training.checks import SEED_KEYS, check_config

#: The keys of `model` that leave its weights alone.
DECODING_KEYS = ("decoder", "no_answer_threshold")
SELECTION_SET = "validation"


def make_plan(path: Path, overrides: str, folder: StudyFolder, packages: Sequence[str]) -> Plan:
    """Raise for a study that could run nowhere. What only this machine lacks is in `missing`."""
    logging.disable(logging.INFO)  # AllenNLP logs every key of every config
    import_packages(packages)
    definition = Definition(path, overrides)
    study = definition.study
    entries = study.chosen_variants()
    configs = {entry.name: _checked_config(definition, entry) for entry in entries}
    variants = _describe(entries, configs)
    device, gpus = _device(definition.config([])), torch.cuda.device_count()

    held_out = {name: Path(file) for name, file in study.held_out.items() if file is not None}
    if SELECTION_SET in held_out:
        raise UserError(f"{SELECTION_SET!r} names the selection set. Rename the held-out set.")
    inputs = {name: find_inputs(config) for name, config in configs.items()}
    judged = Inputs(paths={_role(name): file for name, file in held_out.items()})
    missing = [message for each in (*inputs.values(), judged) for message in each.missing()]
    missing += _not_installed(configs, inputs)
    if missing:
        return Plan(variants, study.seeds, list(dict.fromkeys(missing)), None, [], device, gpus)

    hash_of = functools.cache(content_hash)
    sets = _evaluation_sets(inputs, held_out, hash_of)
    jobs = []
    for seed in study.seeds:
        seeded = dict.fromkeys(SEED_KEYS, seed)
        for trained in (variant.name for variant in variants if not variant.rescores):
            paths = inputs[trained].paths
            hashes = {role: hash_of(file) for role, file in paths.items()}
            # The folder's key leaves out the held-out sets, so a new one needs no new training.
            model_key = run_key(inputs[trained].portable | seeded, hashes)
            hashes |= {role: hash_of(file) for role, file in judged.paths.items()}
            scorings = []
            for name in (each.name for each in variants if (each.rescores or each.name) == trained):
                portable = inputs[name].portable | seeded
                key = run_key(portable, hashes | {"model": model_key})
                run = Run(variant=name, seed=seed, key=key)
                scorings.append(Scoring(run, configs[name]["model"], portable, name != trained))
            job = Job(
                config=configs[trained] | seeded,
                folder=folder.run_path(Run(variant=trained, seed=seed, key=model_key)),
                scorings=scorings,
                evaluation_sets=sets,
                paths=paths | judged.paths,
                hashes=hashes,
                directory=Path.cwd(),
                packages=list(packages),
            )
            jobs.append(job)
    manifest = Manifest(
        **study.model_dump(include={"name", "description", "seeds", "margin", "target"}),
        variants=variants,
        evaluation_sets=sets,
        runs=[scoring.run for job in jobs for scoring in job.scorings],
    )
    return Plan(variants, study.seeds, [], manifest, jobs, device, gpus)


def _checked_config(definition: Definition, entry: VariantEntry) -> Config:
    """The variant's config, less the seeds and the device, which the study sets."""
    try:
        config = deepcopy(definition.config(entry.change))
        for key in ("model", "trainer"):
            if not isinstance(config[key], dict):
                raise UserError(f"{key} must be an object.")
        for key in ("train_data_path", "validation_data_path"):
            if not (isinstance(config.get(key), str) and "://" not in config[key] and config[key]):
                raise UserError(f"a study needs the path of one local file as {key}.")
        if config.pop("distributed", None):
            raise UserError("each run of a study has one device. Remove `distributed`.")
        config["trainer"].pop("cuda_device", None)
        config = {key: value for key, value in config.items() if key not in SEED_KEYS}
        check_config(Params(deepcopy(config)), require_files=False)
    except UserError as error:
        raise UserError(f"variant {entry.name!r}: {error}") from None
    return config


def _not_installed(configs: Mapping[str, Config], inputs: Mapping[str, Inputs]) -> list[str]:
    """What only the full check finds, such as language data."""
    messages = []
    for name, config in configs.items():
        if not any(inputs[name].missing()):
            try:
                check_config(Params(deepcopy(config)))
            except UserError as error:
                messages.append(str(error))
    return messages


def _describe(entries: Sequence[VariantEntry], configs: Mapping[str, Config]) -> list[Variant]:
    """A variant that differs from an earlier one only in decoding rescores that one's models."""

    def training(name: str) -> Config:
        model = {k: v for k, v in configs[name]["model"].items() if k not in DECODING_KEYS}
        return configs[name] | {"model": model}

    variants: list[Variant] = []
    for entry in entries:
        if entry.reference and configs[entry.name] == configs[entry.reference]:
            raise UserError(
                f"variant {entry.name!r} has the same config as its reference, "
                f"{entry.reference!r}. Change it, or leave it out with `only`."
            )
        alike = (each.name for each in variants if training(each.name) == training(entry.name))
        variants.append(Variant(**entry.model_dump(exclude={"change"}), rescores=next(alike, None)))
    return variants


def _evaluation_sets(
    inputs: Mapping[str, Inputs], held_out: Mapping[str, Path], hash_of: Callable[[Path], str]
) -> list[EvaluationSet]:
    first, *others = (each.paths["validation"] for each in inputs.values())
    for other in others:
        if hash_of(other) != hash_of(first):
            raise UserError(
                f"the variants are validated on different files, {first} and {other}, so their "
                "curves cannot be compared. Give them one validation_data_path."
            )
    return [
        EvaluationSet(
            name=name,
            path=str(path),
            sha256=hash_of(path),
            role="selection" if name == SELECTION_SET else "held_out",
        )
        for name, path in ({SELECTION_SET: first} | dict(held_out)).items()
    ]


def _role(set_name: str) -> str:
    return f"held_out.{set_name}"


def _device(base: Config) -> int | None:
    chosen = base["trainer"].get("cuda_device")
    if chosen is not None and (type(chosen) is not int or chosen < CPU):
        raise UserError(f"trainer.cuda_device must be a GPU's number or -1, not {chosen!r}.")
    return chosen
