"""The notes of a report: what to know before trusting its verdicts.

Each note is given only where the records show that it applies.
"""

from collections.abc import Iterator

from more_itertools import map_reduce

from qafeatures.evaluation.intervals import few_articles_note
from qafeatures.pages.wording import counted, listed
from qafeatures.study.report import phrases
from qafeatures.study.statistics.analysis import StudyAnalysis
from qafeatures.study.statistics.comparisons import EARLY, SPEEDS
from qafeatures.study.statistics.scores import ANSWERABLE
from qafeatures.study.statistics.standing import describe_setting, edge_keys
from qafeatures.study.storage.manifest import EvaluationSet, StudyManifest

#: How many of a set's seen questions a note names. The page and `results.json` have them all.
_IDS_NAMED = 5
_SEEN_IN = {
    "training": "the training data also has",
    "selection": "the selection set also has",
    "starting_model": "the starting model was trained on",
}


def caveats(results: StudyAnalysis) -> list[str]:
    """List every note on a study's results, the weightiest first."""
    return [
        *_primary(results.study.manifest),
        *_fine_tuning(results),
        *_rows(results),
        *_runs(results),
        *_test_data(results),
        *_abstaining(results),
        *left_out(results.study.manifest),
        *_learning(results),
        *_tuning(results),
    ]


def left_out(manifest: StudyManifest) -> Iterator[str]:
    """Yield notes on the questions that training or scoring leaves out, and on shared passages."""
    alike = map_reduce(manifest.training, lambda name: manifest.training[name].model_dump_json())
    for names in alike.values():
        data = manifest.training[names[0]]
        if data.left_out:
            who = f" for {listed(names)}" if len(alike) > 1 else ""
            reasons = "; ".join(f'{n:,} for "{why}"' for why, n in data.left_out.items())
            yield (
                f"Training {'samples from' if manifest.sizes else 'uses'} {data.used:,} of the "
                f"file's {data.questions:,} questions{who}. Left out: {reasons}."
            )
    for found in manifest.evaluation_sets:
        if found.unlabelled:
            unlabelled = counted(found.unlabelled, "unlabelled question")
            yield f"Scores on {found.name} leave out {unlabelled}."
        yield from _seen(found)
        if found.shared_passages:
            seen = "training" if found.role == "selection" else "training or selection"
            yield (
                f"{found.name} shares {counted(found.shared_passages, 'passage')} with the {seen} "
                "data, which may flatter its scores. `qafeatures split` makes sets that share none."
            )


def _seen(found: EvaluationSet) -> Iterator[str]:
    for place, ids in found.seen.items():
        more = [f"{len(ids) - _IDS_NAMED:,} more"] if len(ids) > _IDS_NAMED else []
        yield (
            f"Scores on {found.name} leave out {counted(len(ids), 'question')} that "
            f"{_SEEN_IN[place]}: {listed([*ids[:_IDS_NAMED], *more])}."
            + " The validations during training included them."
            * (found.role == "selection")
        )


def _fine_tuning(results: StudyAnalysis) -> Iterator[str]:
    manifest, start = results.study.manifest, results.starting_model
    if manifest.fine_tunes and not start:
        yield (
            f"{manifest.fine_tunes} has no score from before fine-tuning, so any harm done to it "
            "does not show. If scoring it failed, runs/starting_model.log says why."
        )
    if start and (worse := [gain for gain in start.gains if round(gain.difference or 0, 2) < 0]):
        sure = any(gain.high is not None and gain.high < 0 for gain in worse)
        rows = listed(f"{gain.row} differs by {phrases.amount(gain)}" for gain in worse)
        yield (
            f"Fine-tuning {'gave' if sure else 'may have given'} a worse model. Untouched, "
            f"{start.name} scores {start.f1:.2f} F1 on {manifest.verdict_set.name}. Against that, "
            f"{rows}. Try a lower learning rate or fewer epochs, check the config's decoder and "
            "no-answer threshold, or keep the model as it was."
        )


def _primary(manifest: StudyManifest) -> Iterator[str]:
    if len(manifest.test_sets) > 1 and manifest.primary is None:
        yield (
            f"No primary set was named. Of {len(manifest.test_sets)} held-out sets, the main "
            f"results come from {manifest.verdict_set.name} only because it is first by name. Set "
            "`primary` in the study file, and not by the results."
        )


def _rows(results: StudyAnalysis) -> Iterator[str]:
    judged = results.study.manifest.verdict_set.name
    for contrast in results.all_contrasts:
        if opposition := phrases.opposition(results, contrast):
            yield f"Opposite verdicts: {contrast.row} {opposition}."
        if contrast.inconsistent:
            yield (
                f"The intervals of {contrast.row} at two rungs had nothing in common, so the later "
                "one gives its interval and verdict. One of them missed: trust this row less."
            )
    for variant in results.all_variants:
        if variant.far_from_normal:
            scores = ", ".join(f"{f1:.1f}" for f1 in sorted(variant.scores[judged]["f1"].runs))
            yield (
                f"The runs of {variant.row} look far from normal, as when a seed fails to learn: "
                f"{scores}. Its intervals may miss more often than they say."
            )


def _runs(results: StudyAnalysis) -> Iterator[str]:
    study, asked = results.study, results.standing.asked()
    if (finished := sum(run in study.records for run in asked)) < len(asked):
        yield (
            f"The study is incomplete: {finished} of {len(asked)} runs have finished, and the "
            "results cover those alone."
        )
    seeds = map_reduce(
        results.standing.failures().items(),
        # A traceback ends with its cause.
        lambda each: (each[0].row, each[0].setting, each[1].strip().rpartition("\n")[2][:300]),
        lambda each: str(each[0].seed),
    )
    for (row, setting, cause), failed in seeds.items():
        tried = "" if setting is None else f"{describe_setting(study.manifest.grid[setting])}, "
        yield f"{row}, {tried}seed{'s' * (len(failed) > 1)} {listed(failed)}, failed: {cause}"
    yield from study.problems
    records = [record for run, record in study.records.items() if run in asked]
    if errors := sum(len(each.errors) for record in records for each in record.answers.values()):
        yield f"Predictions that gave an error count as wrong: {errors:,} over all runs."
    yield from sorted({s.caveat for s in (*records, study.starting_model) if s and s.caveat})
    assumed = (r for r in study.manifest.assumed_hashes if any(x.lacks_hash(r) for x in records))
    if names := sorted({role.partition(".")[2] for role in assumed}):
        yield (
            f"Some runs were made before all the code and files behind {listed(names)} were "
            "hashed. Later edits are noticed, but if you edited those before first resuming this "
            "study, use a new folder."
        )


def _test_data(results: StudyAnalysis) -> Iterator[str]:
    chosen = results.study.manifest.verdict_set
    if chosen.role == "selection":
        also = " and the no-answer thresholds" * results.study.manifest.choose_threshold
        yield (
            "No set is held out. The scores come from the questions that also chose the "
            f"checkpoints{also}, which may flatter them."
        )
    few = few_articles_note(results.study.questions[chosen.name].documents)
    if few and results.has_verdicts:
        yield few.capitalize()


def _abstaining(results: StudyAnalysis) -> Iterator[str]:
    judged = results.study.manifest.verdict_set.name
    if rows := [str(v.row) for v in results.all_variants if v.clear_of_abstaining is False]:
        yield (
            f"Always abstaining scores {results.always_abstaining[judged]:.2f} F1 on {judged}, and "
            f"{listed(rows)} {'is' if len(rows) == 1 else 'are'} not clear of that. "
            "Such an F1 says little about how well a model reads."
        )
    compared = {found.row for found in results.all_contrasts if found.difference is not None}
    blank = (c for c in results.comparisons if c.metric == ANSWERABLE and c.difference is None)
    if any(found.row in compared for found in blank):
        yield (
            "Answerable F1 is missing where a run's record has no scores with abstaining turned "
            "off. Unless the run has a predictor of your own, delete its record to score it again."
        )


def _learning(results: StudyAnalysis) -> Iterator[str]:
    early = [found for found in results.comparisons if found.metric == EARLY]
    if not all(found.covers_articles for found in results.comparisons if found.metric in SPEEDS):
        yield (
            "Some learning curves cannot be compared article by article, so their intervals for "
            "learning speed cover the seeds alone, and hold only for this selection set."
        )
    judged = {found.row for found in results.all_contrasts if found.verdict}
    if any(not found.verdict and found.row in judged for found in early):
        yield (
            f"Learning speed has no verdict where a run was not validated by "
            f"{results.study.manifest.learning_at:,} examples. See trainer.validate_every."
        )


def _tuning(results: StudyAnalysis) -> Iterator[str]:
    tune = results.study.manifest.tune
    # Where every setting scored the same, the choice says nothing of what lies beyond the grid.
    tuned = [row for row, each in results.standing.tunings.items() if len(set(each.scores)) > 1]
    trained = (each for each in results.all_variants if each.row in tuned)
    edges = [
        (f"{key} = {variant.setting[key]}", str(variant.row))
        for variant in trained
        if variant.setting
        for key in edge_keys(variant.setting, tune)
    ]
    for choice, rows in map_reduce(edges, lambda each: each[0], lambda each: each[1]).items():
        yield (
            f"Tuning chose {choice}, at the grid's edge, for {listed(rows)}. A better "
            "value may lie beyond it."
        )
