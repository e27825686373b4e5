"""A dry run: the runs that a study asks for now, what they will cost, and what they can show."""

import json
import os
from collections.abc import Iterator, Sequence
from math import ceil, sqrt
from pathlib import Path
from statistics import fmean

from scipy.special import nctdtrinc, stdtrit

from qafeatures.errors import UserError
from qafeatures.pages.wording import duration, one_line
from qafeatures.study.execution import isolation
from qafeatures.study.execution.conductor import Compute, plan_study, reusable_records, survey_data
from qafeatures.study.execution.local import MachineShares
from qafeatures.study.planning.jobs import DECODING_DEFAULTS, Config, Job, Plan, StudySource
from qafeatures.study.report.notes import left_out
from qafeatures.study.statistics.comparisons import level
from qafeatures.study.statistics.ladder import RUNGS
from qafeatures.study.statistics.standing import Standing
from qafeatures.study.storage.folder import Study, StudyFolder
from qafeatures.study.storage.manifest import Design, StudyRow
from qafeatures.study.storage.records import describe_questions, read_scored

#: A row, its seed, its place in the grid if it is a tuning run, and its state.
_Line = tuple[StudyRow, int, int | None, str]

_TIMER = "qafeatures.study.execution.timing:measure_pace"

#: How often a gain must be found, to count as detectable.
POWER = 0.8
#: Few features add more F1 than this to a model that already reads.
LIKELY_GAIN = 5


def dry_run(
    source: StudySource, path: Path | None, packages: Sequence[str], compute: Compute, spread: float
) -> Iterator[str]:
    """Check a study without training, and yield the lines that describe it.

    Args:
        source: The study and its overrides.
        path: The study's folder, if it has one. Nothing is written there.
        packages: The user's packages to import.
        compute: How this machine would be shared among the runs.
        spread: The standard deviation between seeds to assume, in F1.
    """
    if not 0 < spread <= 100:
        raise UserError(f"--spread is in F1, above 0 and up to 100, not {spread:g}.")
    folder = StudyFolder(path or os.devnull)  # where there can be no records
    plan = plan_study(source, folder, packages)
    design = plan.design
    standing = _standing(plan, folder) if plan.manifest else None
    runs = list(_known(standing, plan, folder) if standing else _unknown(design))
    rows = [("variant", "seed", "reference", "work", "state")]
    for row, seed, setting, state in runs:
        variant = design.variant(row.variant)
        work = f"rescore {one_line(variant.rescores)}" if variant.rescores else "train"
        work = work if setting is None else f"tune, setting {setting + 1}"
        rows.append(
            (one_line(str(row)), str(seed), one_line(variant.reference or "-"), work, state)
        )
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    yield from ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    seeds = f"{RUNGS[0]} to {RUNGS[-1]}" if design.ladder else len(design.seeds)
    yield f"Runs: {len(runs)}. Variants: {len(design.variants)}. Seeds: {seeds}."
    least, most, done = _trainings(design, standing)
    count = least if least == most else f"at least {least}, at most {most}"
    yield f"Trainings: {count}{f', of which {done} are done' if done else ''}."
    if standing and most > done:
        yield from _time(plan, standing, compute, least - done, most - done)
    if most > done:  # a finished study's report says what it found
        yield from describe_sensitivity(design, spread)
    if standing:
        yield from (f"note: {one_line(note)}" for note in left_out(standing.study.manifest))
    if plan.missing:
        yield "\n  ".join(["Before the study can start here:", *plan.missing])


def _standing(plan: Plan, folder: StudyFolder) -> Standing:
    manifest, _ = survey_data(plan, sliced=False)
    questions = {s.name: describe_questions(read_scored(s.path)) for s in manifest.evaluation_sets}
    study = folder.read_runs(manifest, questions)
    for record in reusable_records(plan.jobs, study, folder):
        study.add(record)
    study.failures.clear()
    return Standing(study)


def _known(standing: Standing, plan: Plan, folder: StudyFolder) -> Iterator[_Line]:
    """List the runs that the study asks for, each with its state in the folder."""
    manifest, asked = standing.study.manifest, standing.asked()
    jobs = {scoring.run: job for job in plan.jobs for scoring in job.scorings}
    for run in (run for run in manifest.runs if run in asked):
        state = "started" if jobs[run].folder.exists() else "to do"
        state = "failed" if folder.failure_path(run).exists() else state
        setting = run.setting if run.seed == manifest.tuning_seed else None
        yield run.row, run.seed, setting, "done" if run in standing.study.records else state
    untuned = {row for row, tuning in standing.tunings.items() if not tuning.ended}
    for row, seed, setting, _ in _unknown(manifest):
        if setting is None and standing.side(row) in untuned:
            yield row, seed, None, "after tuning"


def _unknown(design: Design) -> Iterator[_Line]:
    """List the first runs of a study whose data is missing, so that they have no keys."""
    for row in design.trained_rows:
        for setting in range(len(design.grid)):
            yield row, design.tuning_seed or 0, setting, "unknown"
    for seed in design.seeds[: RUNGS[0] if design.ladder else None]:
        for size in design.every_size:
            for variant in design.variants:
                yield StudyRow(variant.name, size), seed, None, "unknown"


def _trainings(design: Design, standing: Standing | None) -> tuple[int, int, int]:
    """Count the trainings: the fewest, the most, and those that are done."""
    sides = len(design.trained_rows)
    most = min(design.tuning_runs + sides * len(design.seeds), design.max_runs or 1 << 62)
    least = design.tuning_runs + sides * RUNGS[0] if design.ladder else most
    most = most if design.family else least  # with nothing to compare, the ladder is not climbed
    if not standing:
        return least, most, 0
    asked = [run for run in standing.asked() if standing.side(run.row) == run.row]
    least = max(least, len(asked))
    done = sum(run in standing.study.records for run in asked)
    return least, most if standing.wanted() else least, done


def _time(plan: Plan, standing: Standing, compute: Compute, least: int, most: int) -> Iterator[str]:
    try:
        shares = compute.shares(plan, max(1, least))
        usual = usual_seconds(plan, standing.study, shares)
    except UserError as error:
        yield f"note: no run could be timed here: {error}"
        return
    if usual:
        at_once = len(shares.devices)
        spans = dict.fromkeys(duration(usual * ceil(n / at_once)) for n in (least, most) if n)
        yield (
            f"Time: about {' to '.join(spans)} on this machine, {at_once} at a time, at "
            f"{duration(usual)} a training."
        )


def usual_seconds(plan: Plan, study: Study, shares: MachineShares) -> float | None:
    """Estimate the mean time of one training, with its validations and its scoring.

    It is None if a dataset reader of the user's own leaves the questions uncounted.
    """
    jobs: dict[StudyRow, Job] = {}
    for job in plan.jobs:
        if job.run.seed == study.manifest.seeds[0]:
            jobs.setdefault(job.run.row, job)
    if any(row.variant not in study.manifest.training for row in jobs):
        return None
    paces: dict[str, tuple[float, float]] = {}
    for job in jobs.values():
        if (network := _network(job.config)) not in paces:
            machine = shares.devices[0], shares.threads
            paces[network] = isolation.call(_TIMER, job, *machine, log=Path(os.devnull))
    return fmean(_seconds(job, paces[_network(job.config)], study) for job in jobs.values())


def _network(config: Config) -> str:
    """The parts of a config that decide its pace. Features add little, so they are left out."""
    model = {key: value for key, value in config["model"].items() if key not in DECODING_DEFAULTS}
    embedder = model.pop("text_field_embedder", {}) | {"token_embedders": {}, "pair_features": {}}
    return json.dumps([model, embedder, config["data_loader"].get("batch_size")], sort_keys=True)


def _seconds(job: Job, pace: tuple[float, float], study: Study) -> float:
    run, trainer, loader = job.run, job.config["trainer"], job.config["data_loader"]
    questions = run.size or study.manifest.training[run.variant].used
    batches = ceil(questions / (loader.get("batch_size") or 64))
    passes = max(1, ceil(loader.get("min_batches", 0) / batches))
    epochs = trainer.get("num_epochs", 20)
    examples = epochs * passes * questions

    validations = epochs + (examples // every if (every := trainer.get("validate_every")) else 0)
    sizes = {name: len(asked.ids) for name, asked in study.questions.items()}
    selection = sizes[study.manifest.selection_set.name]
    validated = min(
        job.config["validation_dataset_reader"].get("max_instances") or selection, selection
    )
    answers = validations * validated + len(job.scorings) * sum(sizes.values())
    to_train, to_answer = pace
    return examples * to_train + answers * to_answer


def detectable_gain(spread: float, seeds: int, alpha: float) -> float:
    """The smallest gain in F1 that gets a verdict with the probability `POWER`.

    With n runs a side whose F1 has the standard deviation s, a verdict needs a difference over t(n
    - 1) · sqrt((s₁² + s₂²) / n). The ratio of the two follows a noncentral t with 2n - 2 degrees of
    freedom. What the sample of articles adds is unknown until there are runs, so this is a lower
    bound.

    Args:
        spread: The standard deviation s.
        seeds: The number of runs n.
        alpha: The significance level.
    """
    critical = stdtrit(seeds - 1, 1 - alpha / 2)
    return float(nctdtrinc(2 * seeds - 2, 1 - POWER, critical)) * spread * sqrt(2 / seeds)


def describe_sensitivity(design: Design, spread: float) -> Iterator[str]:
    """Say what gain the design could detect, and warn if that is unlikely to occur."""
    if not design.family:
        return
    seeds = _most_seeds(design)
    if seeds < 2:
        yield "warning: one seed gives no interval, and so no verdict. Give the study more."
        return
    gain = detectable_gain(spread, seeds, level(design, design.family))
    yield (
        f"If runs differ by {spread:g} F1 (--spread), {seeds} seeds a side detect a gain of "
        f"{gain:.1f} F1 or more, {POWER:.0%} of the time."
    )
    if gain > LIKELY_GAIN:
        more = "Raise max_runs" if design.ladder else "Add seeds"
        advice = "Compare" if design.ladder and seeds == RUNGS[-1] else f"{more}, or compare"
        yield (
            f'warning: few changes gain over {LIKELY_GAIN} F1, so expect "cannot tell". '
            f"{advice} fewer variants."
        )


def _most_seeds(design: Design) -> int:
    """The seeds that each row can have: on the ladder, the highest rung that the budget allows."""
    if not (design.ladder and design.max_runs):
        return len(design.seeds)
    each = (design.max_runs - design.tuning_runs) // len(design.trained_rows)
    return max(rung for rung in RUNGS if rung <= each)
