"""What a dry run prints: the runs that a study asks for now, their cost, and what they can show."""

from collections.abc import Callable, Iterator
from math import ceil

from qafeatures.errors import UserError
from qafeatures.study.execution.conductor import survey_data
from qafeatures.study.execution.local import Shares
from qafeatures.study.execution.pricing import usual_seconds
from qafeatures.study.execution.progress import duration, shown
from qafeatures.study.execution.sensitivity import describe_sensitivity
from qafeatures.study.planning.inheritance import inherited_records
from qafeatures.study.planning.jobs import Plan
from qafeatures.study.report.notes import left_out
from qafeatures.study.statistics.ladder import RUNGS
from qafeatures.study.statistics.standing import Standing
from qafeatures.study.storage.folder import StudyFolder
from qafeatures.study.storage.manifest import Design, Row
from qafeatures.study.storage.questions import describe_questions, read_scored

#: A row, its seed, its place in the grid if it is a tuning run, and its state.
_Line = tuple[Row, int, int | None, str]


def dry_run(
    plan: Plan, folder: StudyFolder, share: Callable[[int], Shares], spread: float
) -> Iterator[str]:
    """Line by line, since the timing takes a while. `share` divides the machine among n runs."""
    design = plan.design
    standing = _standing(plan, folder) if plan.manifest else None
    runs = list(_known(standing, plan, folder) if standing else _unknown(design))
    rows = [("variant", "seed", "reference", "work", "state")]
    for row, seed, setting, state in runs:
        variant = design.variant(row.variant)
        work = f"rescore {shown(variant.rescores)}" if variant.rescores else "train"
        work = work if setting is None else f"tune, setting {setting + 1}"
        rows.append((shown(str(row)), str(seed), shown(variant.reference or "-"), work, state))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    yield from ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    seeds = f"{RUNGS[0]} to {RUNGS[-1]}" if design.ladder else len(design.seeds)
    yield f"Runs: {len(runs)}. Variants: {len(design.variants)}. Seeds: {seeds}."
    least, most, done = _trainings(design, standing)
    count = least if least == most else f"at least {least}, at most {most}"
    yield f"Trainings: {count}{f', of which {done} are done' if done else ''}."
    if standing and most > done:
        yield from _time(plan, standing, share, least - done, most - done)
    yield from describe_sensitivity(design, spread)
    if standing:
        yield from (f"note: {note}" for note in left_out(standing.study.manifest))
    if plan.missing:
        yield "\n  ".join(["Before the study can start here:", *plan.missing])


def _standing(plan: Plan, folder: StudyFolder) -> Standing:
    manifest, _ = survey_data(plan, sliced=False)
    sets = manifest.evaluation_sets
    study = folder.read_runs(
        manifest, {s.name: describe_questions(read_scored(s.path)) for s in sets}
    )
    study.records.update({each.run: each for each in inherited_records(plan.jobs, study, folder)})
    study.failures.clear()
    return Standing(study)


def _known(standing: Standing, plan: Plan, folder: StudyFolder) -> Iterator[_Line]:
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
    """Without its data a run has no key, so no record can be looked for."""
    for row in design.trained_rows:
        for setting in range(len(design.grid)):
            yield row, design.tuning_seed or 0, setting, "unknown"
    for seed in design.seeds[: RUNGS[0] if design.ladder else None]:
        for size in design.every_size:
            for variant in design.variants:
                yield Row(variant.name, size), seed, None, "unknown"


def _trainings(design: Design, standing: Standing | None) -> tuple[int, int, int]:
    """The least, the most, and how many are done."""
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


def _time(
    plan: Plan, standing: Standing, share: Callable[[int], Shares], least: int, most: int
) -> Iterator[str]:
    try:
        shares = share(max(1, least))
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
