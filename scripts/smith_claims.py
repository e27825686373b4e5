"""Smith's claims, each marked by where its interval lies. write_results.py prints them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from math import inf

from qafeatures.evaluation.intervals import Difference, independent_difference
from qafeatures.pages.wording import interval, signed
from qafeatures.study.statistics.analysis import StudyAnalysis
from qafeatures.study.statistics.comparisons import EARLY, EARLY_ANSWERABLE, level
from qafeatures.study.statistics.learning import lead_between, point_at
from qafeatures.study.statistics.scores import ANSWERABLE, article_scores
from qafeatures.study.storage.manifest import StudyRow
from qafeatures.study.storage.records import RunRecord

#: Where the true difference in F1 lies if a claim is right. The studies' margin is 1.
GAIN, LOSS, LEVEL, NO_GAIN, NO_LOSS = (0, inf), (-inf, 0), (-1, 1), (-inf, 1), (-1, inf)
#: The differences taken from each study that it did not plan. They join its contrasts' family.
UNPLANNED = 2

#: An estimate, and its interval's two ends.
Measured = tuple[float, float, float]


@dataclass(frozen=True)
class Claim:
    study: str
    words: str
    says: tuple[float, float]
    measure: str
    measured: Measured

    @property
    def mark(self) -> str:
        (least, most), (_, low, high) = self.says, self.measured
        if least < low and high < most:
            return "held"
        return "failed" if high < least or most < low else "unsettled"

    @property
    def figure(self) -> str:
        estimate, low, high = self.measured
        return f"{signed(estimate)} {interval(low, high)}"


def claims(pair: StudyAnalysis, table: StudyAnalysis) -> list[Claim]:
    """Exact match is judged in the study of that one contrast, and the rest in the whole table."""
    return [*on_exact_match(pair), *on_other_rows(table)]


def on_exact_match(results: StudyAnalysis) -> Iterator[Claim]:
    claim = partial(Claim, results.study.manifest.name)
    final = planned(results, "exact_match")
    yield claim("Exact match raises the dev score", GAIN, "F1", final)
    yield claim("With or without it, the model ends in a similar place", LEVEL, "F1", final)
    for metric, name in ((EARLY, "Early F1"), (EARLY_ANSWERABLE, "Early answerable F1")):
        yield claim("It speeds up learning", GAIN, name, planned(results, "exact_match", metric))
    for measure, name in (("f1", "F1"), (ANSWERABLE, "Answerable F1")):
        words = "It reaches the baseline's best in a third of the time"
        yield claim(words, NO_LOSS, name, at_a_third(results, "exact_match", measure))


def on_other_rows(results: StudyAnalysis) -> Iterator[Claim]:
    claim = partial(Claim, results.study.manifest.name)
    yield claim("Lemma match raises the dev score", GAIN, "F1", planned(results, "lemma_match"))
    early = planned(results, "lemma_match", EARLY_ANSWERABLE)
    yield claim("Lemma match speeds up learning", GAIN, "Early answerable F1", early)
    for flag in ("exact", "lemma"):
        both = between(results, "exact_lemma", f"{flag}_match")
        yield claim(f"The two flags together do worse than {flag} match", LOSS, "F1", both)
    for tags in ("pos_onehot", "pos_embed_6", "pos_embed_10"):
        yield claim(f"Tags do not help, as `{tags}`", NO_GAIN, "F1", planned(results, tags))


def planned(results: StudyAnalysis, variant: str, metric: str = "f1") -> Measured:
    """The study's own interval."""
    found = results.main_comparison(StudyRow(variant), metric)
    return found.difference, found.low, found.high


def between(results: StudyAnalysis, variant: str, reference: str) -> Measured:
    judged = results.study.manifest.verdict_set.name
    ours, theirs = (
        article_scores(results.study, records(results, name), judged)
        for name in (variant, reference)
    )
    return unplanned(results, independent_difference(ours, theirs))


def at_a_third(results: StudyAnalysis, variant: str, measure: str) -> Measured:
    """On the curves. The rate falls to zero, so a run's last point stands for its best."""
    ours = [point_at(record, record.examples // 3) for record in records(results, variant)]
    theirs = [record.curve[-1] for record in records(results, "baseline")]
    return unplanned(results, lead_between(ours, theirs, paired=False, measure=measure).difference)


def records(results: StudyAnalysis, variant: str) -> Sequence[RunRecord]:
    return results.standing.records(StudyRow(variant))


def unplanned(results: StudyAnalysis, found: Difference) -> Measured:
    manifest = results.study.manifest
    return found.estimate, *found.interval(level(manifest, manifest.family + UNPLANNED))
