"""Smith's claims, each marked by where its interval lies. write_results.py prints them."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf

from qafeatures.evaluation.intervals import Difference, independent_difference
from qafeatures.pages.wording import signed
from qafeatures.study.statistics.analysis import Results
from qafeatures.study.statistics.comparisons import EARLY, EARLY_ANSWERABLE, level
from qafeatures.study.statistics.learning import lead_between, point_at
from qafeatures.study.statistics.scores import ANSWERABLE, article_scores
from qafeatures.study.storage.manifest import Row
from qafeatures.study.storage.records import RunRecord

#: Where the true difference in F1 lies if a claim is right. The studies' margin is 1.
GAIN, LOSS, LEVEL, NO_GAIN, NO_LOSS = (0, inf), (-inf, 0), (-1, 1), (-inf, 1), (-1, inf)
#: The differences taken from each study that it did not plan. They join its contrasts' family.
UNPLANNED = 2

#: An estimate, and its interval's two ends.
Measured = tuple[float, float, float]


@dataclass(frozen=True)
class Claim:
    words: str
    says: tuple[float, float]
    difference: str
    squad: str
    measured: Measured

    @property
    def mark(self) -> str:
        (least, most), (_, low, high) = self.says, self.measured
        if least < low and high < most:
            return "held"
        return "failed" if high < least or most < low else "unsettled"

    @property
    def cells(self) -> dict[str, str]:
        estimate, low, high = map(signed, self.measured)
        return {
            "Smith's claim": self.words,
            "Verdict": self.mark if self.mark == "unsettled" else f"**{self.mark}**",
            "SQuAD": self.squad,
            "Difference in": self.difference,
            "Estimate": estimate,
            "95% interval": f"[{low}, {high}]",
        }


def claims(squad1: Results, squad2: Results) -> list[Claim]:
    exact, lemma = planned(squad2, "exact_match"), planned(squad1, "lemma_match")
    found = [
        Claim("Exact match raises the dev score", GAIN, "F1", "2.0", exact),
        Claim("Lemma match raises it", GAIN, "F1", "1.1", lemma),
        Claim("With or without exact match, it ends in a similar place", LEVEL, "F1", "2.0", exact),
    ]
    for flag, results, squad, metric, name in (
        ("exact", squad2, "2.0", EARLY, "Early F1"),
        ("exact", squad2, "2.0", EARLY_ANSWERABLE, "Early answerable F1"),
        ("exact", squad1, "1.1", EARLY, "Early F1"),
        ("lemma", squad1, "1.1", EARLY, "Early F1"),
    ):
        words = f"{flag.title()} match speeds up learning"
        found.append(Claim(words, GAIN, name, squad, planned(results, f"{flag}_match", metric)))
    for measure, name in (("f1", "F1"), (ANSWERABLE, "Answerable F1")):
        words = "Exact match reaches the baseline's best in a third of the time"
        found.append(Claim(words, NO_LOSS, name, "2.0", at_a_third(squad2, "exact_match", measure)))
    for flag in ("exact", "lemma"):
        words = f"The two flags together do worse than {flag} match"
        both = between(squad1, "exact_lemma", f"{flag}_match")
        found.append(Claim(words, LOSS, "F1", "1.1", both))
    for tags in ("pos_onehot", "pos_embed_6", "pos_embed_10"):
        words = f"Tags do not help, as `{tags}`"
        found.append(Claim(words, NO_GAIN, "F1", "1.1", planned(squad1, tags)))
    return found


def planned(results: Results, variant: str, metric: str = "f1") -> Measured:
    """The study's own interval."""
    found = results.main_comparison(Row(variant), metric)
    return found.difference, found.low, found.high


def between(results: Results, variant: str, reference: str) -> Measured:
    judged = results.study.manifest.verdict_set.name
    ours, theirs = (
        article_scores(results.study, records(results, name), judged)
        for name in (variant, reference)
    )
    return unplanned(results, independent_difference(ours, theirs))


def at_a_third(results: Results, variant: str, measure: str) -> Measured:
    """On the curves. The rate falls to zero, so a run's last point stands for its best."""
    ours = [point_at(record, record.examples // 3) for record in records(results, variant)]
    theirs = [record.curve[-1] for record in records(results, "baseline")]
    return unplanned(results, lead_between(ours, theirs, paired=False, measure=measure).difference)


def records(results: Results, variant: str) -> Sequence[RunRecord]:
    return results.standing.records(Row(variant))


def unplanned(results: Results, found: Difference) -> Measured:
    manifest = results.study.manifest
    return found.estimate, *found.interval(level(manifest, manifest.family + UNPLANNED))
