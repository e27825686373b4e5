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
from qafeatures.models.vector_files import private_bytes, shared_bytes
from qafeatures.packages import import_packages
from qafeatures.study.planning.configs import (
    check_tuned_keys,
    check_variant,
    checked_config,
    code_hashes,
    describe_variants,
    for_run,
    probe_predictor,
    require_our_predictor,
    tuned,
)
from qafeatures.study.planning.jobs import (
    CPU,
    HELD_OUT,
    Config,
    Job,
    Memory,
    Plan,
    Scoring,
    StudySource,
    model_key,
    scoring_key,
)
from qafeatures.study.planning.study_file import (
    MAX_SEEDS,
    SELECTION_SET,
    StudyDefinition,
    StudyFile,
)
from qafeatures.study.planning.survey import build_slices
from qafeatures.study.statistics.ladder import RUNGS
from qafeatures.study.storage.folder import StudyFolder
from qafeatures.study.storage.manifest import (
    Design,
    EvaluationSet,
    StudyManifest,
    StudyRun,
    Variant,
    run_key,
)
from qafeatures.training.checks import check_config
from qafeatures.training.fine_tuning import FINE_TUNE_KEY, find_starting_point
from qafeatures.training.inputs import ConfigFiles, find_inputs

#: A run's least memory: the libraries, a tagger, a small model and a batch's activations.
_PROCESS = 3 << 29
#: Bytes of memory for each byte of a data file: its examples, their tokens and their features.
_DATA_FACTOR = 25
_COMPRESSION = {".gz": 4, ".parquet": 4, ".xlsx": 4}
#: Bytes of memory for each byte of pretrained weights: the weights, their gradients, two moments,
#: the best copy, and activations that grow with the model.
_WEIGHTS_FACTOR = 8


@dataclass(frozen=True)
class _Recipe:
    """A variant at one setting of the grid."""

    config: Config
    inputs: ConfigFiles
    code: dict[str, str]


#: By variant, and by place in the grid, which is None in a study that does not tune.
_Recipes = Mapping[tuple[str, int | None], _Recipe]


def make_plan(
    source: StudySource, folder: StudyFolder, packages: Sequence[str], download: bool
) -> Plan:
    """Check a study, and work out every run that it may ask for.

    Args:
        source: The study and its overrides.
        folder: The study's folder. Nothing is written there.
        packages: The user's packages to import.
        download: Whether to fetch a pretrained encoder that is not here yet.

    Returns:
        The plan. Whatever only this machine lacks, such as the data, is listed in its `missing`.

    Raises:
        UserError: The study could not run anywhere.
    """
    logging.disable(logging.INFO)  # AllenNLP logs every key of every config
    import_packages(packages)
    definition = StudyDefinition(source)
    study, base = definition.study, definition.config([])
    entries, configs = study.chosen_variants(), {}
    for entry in entries:
        with _about(entry.name):
            configs[entry.name] = checked_config(definition.config(entry.change))
    design = _design(definition.name, study, describe_variants(entries, configs))
    build_slices(study.slices)
    found = dict(_recipes(design, base, configs, download))

    held_out = {name: Path(file) for name, file in study.held_out.items() if file is not None}
    if SELECTION_SET in held_out:
        raise UserError(f"{SELECTION_SET!r} names the selection set. Rename the held-out set.")
    judged = ConfigFiles(paths={f"{HELD_OUT}{name}": file for name, file in held_out.items()})
    missing = list(dict.fromkeys([*_not_installed(found), *judged.missing()]))
    device = _device(base)
    gpus = [] if device == CPU else usable_gpus()
    plan = Plan(design, missing, None, [], device, gpus, study.slices)
    if missing:
        return plan

    hash_of = functools.cache(content_hash)
    sets = _evaluation_sets(found, held_out, hash_of)
    assumed = folder.assumed_hashes([pair for each in found.values() for pair in each.code.items()])
    manifest = StudyManifest(**dict(design), evaluation_sets=sets, runs=[], assumed_hashes=assumed)
    jobs = list(_jobs(manifest, found, judged, hash_of, folder, packages))
    runs = [scoring.run for job in jobs for scoring in job.scorings]
    manifest = manifest.model_copy(update={"runs": runs, "variants": _with_starts(design, jobs)})
    first = next(job for job in jobs if job.run.seed == design.seeds[0])
    if name := first.config.get(FINE_TUNE_KEY):
        # Unlike a run's key, this covers the whole model, with its threshold and calibration.
        hashes = {each.name: each.sha256 for each in sets} | first.code
        model = {"model": hash_of(find_starting_point(name)), "scoring": first.scoring}
        update = {"fine_tunes": name, "starting_key": run_key(model, hashes)}
        manifest = manifest.model_copy(update=update)
    memory = _estimate_memory([(each.config, each.inputs) for each in found.values()])
    return replace(plan, manifest=manifest, jobs=jobs, memory=memory)


@contextmanager
def _about(variant: str) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise UserError(f"variant {variant!r}: {error}") from None


def _design(name: str, study: StudyFile, variants: list[Variant]) -> Design:
    shared = {"description", "margin", "target", "primary", "learning_at", "labels"}
    shared |= {"choose_threshold", "precision"}
    seeds, ladder = study.every_seed, study.seeds is None
    design = Design(
        **study.model_dump(include=shared),
        name=name,
        variants=variants,
        seeds=seeds,
        ladder=ladder,
        max_runs=study.max_runs if ladder else None,
        contrasts=study.contrasts,
        sizes=sorted(study.sizes or ()),
        min_updates=study.min_updates if study.sizes else None,
        tune=study.tune or {},
        tuning_seed=next(s for s in count(MAX_SEEDS + 1) if s not in seeds) if study.tune else None,
    )
    check_tuned_keys(design)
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
            check_variant(design, base, config)
            if design.choose_threshold:
                require_our_predictor(config)
            settings = {
                place: checked_config(tuned(config, setting))
                for place, setting in enumerate(design.grid)
            }
        for place, each in settings.items() or [(None, config)]:
            yield (name, place), _Recipe(each, find_inputs(each, download), code_hashes(each))


def _not_installed(found: _Recipes) -> Iterator[str]:
    """Yield a message for each missing file, and then for missing language data."""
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
    manifest: StudyManifest,
    found: _Recipes,
    judged: ConfigFiles,
    hash_of: Callable[[Path], str],
    folder: StudyFolder,
    packages: Sequence[str],
) -> Iterator[Job]:
    seeds = [seed for seed in (manifest.tuning_seed, *manifest.seeds) if seed is not None]
    settings: list[int | None] = [*range(len(manifest.grid))] or [None]
    for seed, (trained, size), setting in product(seeds, manifest.trained_rows, settings):
        tuning = seed == manifest.tuning_seed
        for_this_run = functools.partial(for_run, design=manifest, size=size, seed=seed)
        source = found[trained, setting]
        paths = source.inputs.paths | ({} if tuning else judged.paths)
        hashes = {role: hash_of(file) for role, file in paths.items()}
        for role, digest in source.code.items():
            if digest not in manifest.assumed_hashes.get(role, ()):
                hashes[role] = digest
        portable = for_this_run(source.inputs.portable)
        scorings = []
        for name in (each.name for each in manifest.variants if each.trained == trained):
            if name == trained or not tuning:
                recipe = found[name, setting]
                own = for_this_run(recipe.inputs.portable)
                key = scoring_key(own, portable, hashes, manifest.choose_threshold)
                run = StudyRun(variant=name, seed=seed, key=key, size=size, setting=setting)
                scorings.append(Scoring(run, recipe.config["model"], own, name != trained))
        yield Job(
            config=for_this_run(source.config),
            folder=folder.run_path(
                StudyRun(variant=trained, seed=seed, key=model_key(portable, hashes))
            ),
            scorings=scorings,
            evaluation_sets=manifest.sets_of(scorings[0].run),
            paths=paths,
            hashes=hashes,
            directory=Path.cwd(),
            packages=list(packages),
            portable=portable,
            choose_threshold=manifest.choose_threshold,
            code=source.code,
        )


def _with_starts(design: Design, jobs: Sequence[Job]) -> list[Variant]:
    """Give each variant the hash of the model that it fine-tunes, unless that is tuned."""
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


def _estimate_memory(recipes: Sequence[tuple[Config, ConfigFiles]]) -> Memory:
    """Estimate the largest run's memory. Word vectors are mapped, so runs share most of them."""
    sources = {source for config, _ in recipes for source in _vector_sources(config)}
    vectors = max(map(private_bytes, sources), default=0)
    files = max(sum(_cost(*each) for each in inputs.paths.items()) for _, inputs in recipes)
    return Memory(_PROCESS + vectors + files, sum(map(shared_bytes, sources)))


def _vector_sources(config: Config) -> list[str]:
    embedders = config["model"].get("text_field_embedder", {}).get("token_embedders", {}).values()
    tables = (each for each in embedders if each.get("type") == "word_vectors")
    return [source for each in tables if (source := each.get("pretrained_file"))]


def _cost(role: str, path: Path) -> int:
    if role in ("train", "validation"):
        return _DATA_FACTOR * _COMPRESSION.get(path.suffix, 1) * path.stat().st_size
    return _WEIGHTS_FACTOR * path.stat().st_size if role.startswith("encoder") else 0
