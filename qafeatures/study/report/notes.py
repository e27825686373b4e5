"""What a reader must know before trusting the verdicts."""

from collections.abc import Iterator

from more_itertools import map_reduce

from qafeatures.evaluation.verdicts import FEW_ARTICLES
from qafeatures.pages.wording import counted, listed
from qafeatures.study.report import phrases
from qafeatures.study.statistics.analysis import Results
from qafeatures.study.statistics.comparisons import EARLY, SPEEDS
from qafeatures.study.statistics.scores import ANSWERABLE
from qafeatures.study.statistics.tuning import describe_setting, edge_keys
from qafeatures.study.storage.manifest import Manifest


def caveats(results: Results) -> list[str]:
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


def left_out(manifest: Manifest) -> Iterator[str]:
    """What the data loses on its way into training and scoring, and what its sets share."""
    alike = map_reduce(manifest.training, lambda name: manifest.training[name].model_dump_json())
    for names in alike.values():
        data = manifest.training[names[0]]
        if data.left_out:
            who = f" for {listed(names)}" if len(alike) > 1 else ""
            reasons = "; ".join(f"{n:,} {why}" for why, n in data.left_out.items())
            yield (
                f"Training {'samples from' if manifest.sizes else 'uses'} {data.used:,} of the "
                f"file's {data.questions:,} questions{who}. Left out: {reasons}."
            )
    for found in manifest.evaluation_sets:
        if found.unlabelled:
            unlabelled = counted(found.unlabelled, "unlabelled question")
            yield f"Scores on {found.name} leave out {unlabelled}."
        if found.shared_passages:
            seen = "training" if found.role == "selection" else "training or selection"
            yield (
                f"{found.name} shares {counted(found.shared_passages, 'passage')} with the {seen} "
                "data, which flatters its scores. `qafeatures split` makes sets that share none."
            )


def _fine_tuning(results: Results) -> Iterator[str]:
    start = results.starting_model
    if start and (worse := [gain for gain in start.gains if gain.difference < 0]):
        sure = any(gain.high is not None and gain.high < 0 for gain in worse)
        rows = listed(f"{gain.row} differs by {phrases.amount(gain)}" for gain in worse)
        yield (
            f"Training {'made' if sure else 'may have made'} the model worse. Untouched, "
            f"{start.name} scores {start.f1:.2f} F1 on {results.study.manifest.verdict_set.name}. "
            f"Against that, {rows}. Try a lower learning rate or fewer epochs, or keep the model "
            "as it was."
        )


def _primary(manifest: Manifest) -> Iterator[str]:
    if len(manifest.test_sets) > 1 and manifest.primary is None:
        yield (
            f"NO PRIMARY SET WAS NAMED. Of {len(manifest.test_sets)} held-out sets, the verdicts "
            f"come from {manifest.verdict_set.name} only because it is first by name. Set "
            "`primary` in the study file, and not by the results."
        )


def _rows(results: Results) -> Iterator[str]:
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


def _runs(results: Results) -> Iterator[str]:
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
    if assumed := sum(record.code_assumed for record in records):
        yield (
            f"Runs older than the hashes of your own classes: {assumed}. If you have edited those "
            "classes since, use a new folder."
        )


def _test_data(results: Results) -> Iterator[str]:
    chosen = results.study.manifest.verdict_set
    if chosen.role == "selection":
        also = " and the no-answer thresholds" * results.study.manifest.choose_threshold
        yield (
            "No set is held out. The verdicts come from the questions that also chose the "
            f"checkpoints{also}, which flatters the scores."
        )
    articles = len(set(results.study.questions[chosen.name].documents))
    if articles == 1:
        yield "The questions are all on one article, so the verdicts hold for it alone."
    elif articles < FEW_ARTICLES:
        yield f"The verdicts rest on only {articles} articles, so the intervals are rough."


def _abstaining(results: Results) -> Iterator[str]:
    judged = results.study.manifest.verdict_set.name
    if rows := [str(v.row) for v in results.all_variants if v.clear_of_abstaining is False]:
        yield (
            f"Always abstaining scores {results.always_abstaining[judged]:.2f} F1 on {judged}, and "
            f"{listed(rows)} {'is' if len(rows) == 1 else 'are'} not clear of that. "
            "Such an F1 says little about how well a model reads."
        )
    compared = {found.row for found in results.all_contrasts if found.difference is not None}
    blank = (c for c in results.comparisons if c.metric == ANSWERABLE and c.difference is None)
    if any((found.variant, found.size) in compared for found in blank):
        yield (
            "Answerable F1 is missing where a run's record has no scores with abstaining turned "
            "off. Delete an older record to have its run scored again."
        )


def _learning(results: Results) -> Iterator[str]:
    early = [found for found in results.comparisons if found.metric == EARLY]
    if not all(found.covers_articles for found in results.comparisons if found.metric in SPEEDS):
        yield (
            "Some curves have no sums by article, so their intervals for learning speed cover the "
            "seeds alone. They leave out the sample of questions, and hold for this selection set."
        )
    judged = {found.row for found in results.all_contrasts if found.verdict}
    if any(not found.verdict and (found.variant, found.size) in judged for found in early):
        yield (
            f"Learning speed has no verdict where a run was not validated by "
            f"{results.study.manifest.learning_at:,} examples. See trainer.validate_every."
        )


def _tuning(results: Results) -> Iterator[str]:
    tune = results.study.manifest.tune
    trained = (each for each in results.all_variants if each.row in results.standing.tunings)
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
