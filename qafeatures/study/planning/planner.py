"""From a study file to its design, a key for each run, and the jobs that do the runs."""

import functools
import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass, replace
from itertools import count, product
from pathlib import Path

from allennlp.common import Params

from qafeatures.errors import UserError
from qafeatures.files import content_hash
from qafeatures.models.hardware import usable_gpus
from qafeatures.packages import import_packages
from qafeatures.study.planning import recipes
from qafeatures.study.planning.configs import (
    checked_config,
    describe_variants,
    probe_predictor,
    require_our_predictor,
)
from qafeatures.study.planning.definition import Definition
from qafeatures.study.planning.jobs import (
    CPU,
    HELD_OUT,
    Config,
    Job,
    Plan,
    Scoring,
    model_key,
    scoring_key,
)
from qafeatures.study.planning.memory import estimate_memory
from qafeatures.study.planning.own_code import code_hashes
from qafeatures.study.planning.schema import MAX_SEEDS, SELECTION_SET, StudyFile
from qafeatures.study.planning.slicing import build_slices
from qafeatures.study.planning.starting_model import starting_job
from qafeatures.study.statistics.ladder import RUNGS
from qafeatures.study.storage.folder import StudyFolder
from qafeatures.study.storage.manifest import Design, EvaluationSet, Manifest, Run, Variant
from qafeatures.training.checks import check_config
from qafeatures.training.fine_tuning import FINE_TUNE_KEY
from qafeatures.training.inputs import Inputs, find_inputs


@dataclass(frozen=True)
class _Recipe:
    """A variant at one setting of the grid."""

    config: Config
    inputs: Inputs
    code: dict[str, str]


#: By variant, and by place in the grid, which is None in a study that does not tune.
_Recipes = Mapping[tuple[str, int | None], _Recipe]


def make_plan(
    path: Path, overrides: str, folder: StudyFolder, packages: Sequence[str], download: bool
) -> Plan:
    """Raise for a study that could run nowhere. What only this machine lacks is in `missing`."""
    logging.disable(logging.INFO)  # AllenNLP logs every key of every config
    import_packages(packages)
    definition = Definition(path, overrides)
    study, base = definition.study, definition.config([])
    entries, configs = study.chosen_variants(), {}
    for entry in entries:
        with _about(entry.name):
            configs[entry.name] = checked_config(definition.config(entry.change))
    design = _design(study, describe_variants(entries, configs))
    build_slices(study.slices)
    found = dict(_recipes(design, base, configs, download))

    held_out = {name: Path(file) for name, file in study.held_out.items() if file is not None}
    if SELECTION_SET in held_out:
        raise UserError(f"{SELECTION_SET!r} names the selection set. Rename the held-out set.")
    judged = Inputs(paths={f"{HELD_OUT}{name}": file for name, file in held_out.items()})
    missing = list(dict.fromkeys([*_not_installed(found), *judged.missing()]))
    device = _device(base)
    gpus = [] if device == CPU else usable_gpus()
    plan = Plan(design, missing, None, [], device, gpus, study.slices)
    if missing:
        return plan

    hash_of = functools.cache(content_hash)
    sets = _evaluation_sets(found, held_out, hash_of)
    manifest = Manifest(**dict(design), evaluation_sets=sets, runs=[])
    jobs = list(_jobs(manifest, found, judged, hash_of, folder, packages))
    runs = [scoring.run for job in jobs for scoring in job.scorings]
    manifest = manifest.model_copy(update={"runs": runs, "variants": _with_starts(design, jobs)})
    first = next(job for job in jobs if job.scorings[0].run.seed == design.seeds[0])
    if name := first.config.get(FINE_TUNE_KEY):
        start = starting_job(first, folder)
        known = {"fine_tunes": name, "starting_key": start.scorings[0].run.key}
        manifest, plan = manifest.model_copy(update=known), replace(plan, starting_job=start)
    memory = estimate_memory([(each.config, each.inputs) for each in found.values()])
    return replace(plan, manifest=manifest, jobs=jobs, memory=memory)


@contextmanager
def _about(variant: str) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise UserError(f"variant {variant!r}: {error}") from None


def _design(study: StudyFile, variants: list[Variant]) -> Design:
    shared = {"name", "description", "margin", "target", "primary", "learning_at", "labels"}
    seeds, ladder = study.every_seed, study.seeds is None
    design = Design(
        **study.model_dump(include=shared),
        choose_threshold=study.choose_threshold,
        variants=variants,
        seeds=seeds,
        ladder=ladder,
        max_runs=study.max_runs if ladder else None,
        precision=study.precision,
        contrasts=study.contrasts,
        sizes=sorted(study.sizes or ()),
        min_updates=study.min_updates if study.sizes else None,
        tune=study.tune or {},
        tuning_seed=next(s for s in count(MAX_SEEDS + 1) if s not in seeds) if study.tune else None,
    )
    recipes.check_tuned_keys(design)
    least = RUNGS[0] * len(design.trained_rows) + design.tuning_runs
    if design.max_runs and design.max_runs < least:
        tuning = " and tuning" if design.tune else ""
        raise UserError(
            f"max_runs is {design.max_runs}, and the ladder's first rung{tuning} take {least} "
            "trainings. Raise it, or give the study fewer rows."
        )
    return design


def _recipes(
    design: Design, base: Config, configs: Mapping[str, Config], download: bool
) -> Iterator[tuple[tuple[str, int | None], _Recipe]]:
    for name, config in configs.items():
        with _about(name):
            recipes.check_variant(design, base, config)
            if design.choose_threshold:
                require_our_predictor(config)
            settings = {
                place: checked_config(recipes.tuned(config, setting))
                for place, setting in enumerate(design.grid)
            }
        for place, each in settings.items() or [(None, config)]:
            yield (name, place), _Recipe(each, find_inputs(each, download), code_hashes(each))


def _not_installed(found: _Recipes) -> Iterator[str]:
    """Missing files, and then what only the full check finds, such as language data."""
    for (name, setting), recipe in found.items():
        yield from recipe.inputs.missing()
        if not setting and not any(recipe.inputs.missing()):
            try:
                check_config(Params(deepcopy(recipe.config)))
            except UserError as error:
                yield str(error)
                continue
            with _about(name):
                probe_predictor(recipe.config)


def _jobs(
    manifest: Manifest,
    found: _Recipes,
    judged: Inputs,
    hash_of: Callable[[Path], str],
    folder: StudyFolder,
    packages: Sequence[str],
) -> Iterator[Job]:
    seeds = [seed for seed in (manifest.tuning_seed, *manifest.seeds) if seed is not None]
    settings: list[int | None] = [*range(len(manifest.grid))] or [None]
    for seed, (trained, size), setting in product(seeds, manifest.trained_rows, settings):
        tuning = seed == manifest.tuning_seed
        for_run = functools.partial(recipes.for_run, design=manifest, size=size, seed=seed)
        source = found[trained, setting]
        paths = source.inputs.paths | ({} if tuning else judged.paths)
        hashes = {role: hash_of(file) for role, file in paths.items()} | source.code
        portable = for_run(source.inputs.portable)
        scorings = []
        for name in (each.name for each in manifest.variants if each.trained == trained):
            if name == trained or not tuning:
                recipe = found[name, setting]
                own = for_run(recipe.inputs.portable)
                key = scoring_key(own, portable, hashes, manifest.choose_threshold)
                run = Run(variant=name, seed=seed, key=key, size=size, setting=setting)
                scorings.append(Scoring(run, recipe.config["model"], own, name != trained))
        yield Job(
            config=for_run(source.config),
            folder=folder.run_path(
                Run(variant=trained, seed=seed, key=model_key(portable, hashes))
            ),
            scorings=scorings,
            evaluation_sets=manifest.sets_of(scorings[0].run),
            paths=paths,
            hashes=hashes,
            directory=Path.cwd(),
            packages=list(packages),
            portable=portable,
            choose_threshold=manifest.choose_threshold,
        )


def _with_starts(design: Design, jobs: Sequence[Job]) -> list[Variant]:
    """A starting point that is tuned may differ between two variants, so none is known."""
    if FINE_TUNE_KEY in design.tune:
        return design.variants
    starts = {s.run.variant: job.hashes.get(FINE_TUNE_KEY) for job in jobs for s in job.scorings}
    return [each.model_copy(update={"starts_from": starts[each.name]}) for each in design.variants]


def _evaluation_sets(
    found: _Recipes, held_out: Mapping[str, Path], hash_of: Callable[[Path], str]
) -> list[EvaluationSet]:
    first, *others = (each.inputs.paths["validation"] for each in found.values())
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


def _device(base: Config) -> int | None:
    chosen = base["trainer"].get("cuda_device")
    if chosen is not None and (type(chosen) is not int or chosen < CPU):
        raise UserError(f"trainer.cuda_device must be a GPU's number or -1, not {chosen!r}.")
    return chosen
