"""Whatever a study is like, each number in its report's prose is what the records say."""

import html
import re
from dataclasses import replace
from statistics import fmean, stdev

import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from more_itertools import map_reduce

from qafeatures.pages.wording import listed
from qafeatures.study.report import notes, paper, tables
from qafeatures.study.report.rendering import page
from qafeatures.study.report.samples import find_changes
from qafeatures.study.statistics.analysis import analyse
from qafeatures.study.statistics.standing import Standing
from qafeatures.study.storage.manifest import Variant
from qafeatures.study.storage.records import StartingModel
from tests.study.invented import ARTICLES, LADDER, Invented

NUMBER = r"([-+]?\d(?:[\d,]*\d)?(?:\.\d+)?)"
#: A name stands between these, so that its digits are not taken for figures.
NAME = re.compile("«(.).*?»")
SEEDED = settings(
    derandomize=True,
    deadline=None,
    phases=[Phase.generate],
    suppress_health_check=[HealthCheck.too_slow],
)


def fine_tuning(world, study, f1):
    answers = world.record(world.manifest.runs[0]).answers["test"]
    answers = answers.model_copy(update={"f1": [f1] * ARTICLES})
    model = StartingModel(
        name="reader", key="b" * 64, answers=dict.fromkeys(study.questions, answers)
    )
    return replace(study, starting_model=model)


@st.composite
def studies(draw):
    endings = st.lists(st.text("a1 _<&$%語", max_size=30), min_size=1, max_size=4)
    names = [f"«{letter}{ending}»" for letter, ending in zip("ABCD", draw(endings), strict=False)]
    start = draw(st.sampled_from([None, "a" * 64]))
    variants = [
        Variant(
            name=name, reference=draw(st.sampled_from(names[:n])) if n else None, starts_from=start
        )
        for n, name in enumerate(names)
    ]
    gains = {name: draw(st.sampled_from([0, 2, -9, 30])) for name in names}
    seeds = [{"seeds": [1]}, {"seeds": [1, 2, 3, 4]}, LADDER, LADDER | {"precision": 2}]
    world = Invented(
        lambda run, _: gains[run.variant],
        [0.5] * len(names),
        variants=variants,
        sizes=draw(st.sampled_from([[], [64, 2048]])),
        min_updates=300,
        **draw(st.sampled_from(seeds)),
    )
    world.manifest = world.manifest.model_copy(update={"fine_tunes": start and "reader"})
    study, luck = world.started(), draw(st.randoms(use_true_random=True))
    fails, lacks = draw(st.sampled_from([(0, 0), (0.15, 0), (0.1, 0.2), (0, 0.7), (0.5, 1)]))
    missing = set()
    while wanted := [run for run in Standing(study).wanted() if run not in missing]:
        for run in wanted:
            if luck.random() < fails:
                study.failures[run] = "it broke"
            elif luck.random() < lacks:
                missing.add(run)
            else:
                study.records[run] = world.record(run)
    return fine_tuning(world, study, 51) if start else study


class Facts:
    """Worked out from the records, with only the intervals' ends taken from the analysis."""

    def __init__(self, results):
        self.results, self.study, self.design = results, results.study, results.study.manifest
        self.asked = results.standing.asked()
        self.f1 = {}
        for run, record in self.study.records.items():
            if run in self.asked:
                self.f1.setdefault(run.row, {})[run.seed] = fmean(record.answers["test"].f1)

    def general(self):
        """Each phrase, with # for a number, and the numbers that it must have."""
        design, counts = self.design, [len(seeds) for seeds in self.f1.values()] or [0]
        compared = (len(design.variants) - 1) * max(1, len(design.sizes))
        yield "We trained # variant", [len({row.variant for row in self.f1})]
        yield "Runs trained on # and # questions", design.sizes
        yield "Runs trained on # questions", sorted({row.size or 0 for row in self.f1})
        yield "at least # updates", [300]
        yield "# training examples\\.|after training on # examples", [100]
        yield "means over # to # seeds", [min(counts), max(counts)]
        yield "means over # seed", sorted(set(counts))
        yield "# runs? failed", [len(self.study.failures)]
        yield "# of (?:its )?# runs", [sum(counts), len(self.asked)]
        yield "# questions from # articles", [ARTICLES, ARTICLES]
        yield "over # comparisons|all # hold", [compared]
        yield "within # of zero|margin of ±?#", [design.margin]
        yield "half-width within # F1|±# asked for", [design.precision]
        yield "scores # F1|before fine-tuning: #", [51]
        yield "(?:stages|ladder) of #, #, #(?:,| and) #", [3, 5, 9, 16]
        yield "seeds # to # on each", [1, 3]
        yield "even # seeds", [16]
        yield "a further #", [4]
        yield "#%", [95]
        failed = map_reduce(
            self.results.standing.failures(), lambda run: run.row, lambda run: run.seed
        )
        for row, seeds in failed.items():
            name = f"{letter(row.variant)}{f' at {row.size:,}' if row.size else ''}"
            yield f"{name}, seeds? {listed(map(str, seeds))}, failed", []
            yield "|".join(f"seed {seed} of {name}" for seed in seeds), []
        for row, seeds in self.f1.items():
            if start := self.results.starting_model:
                gain = next(each for each in start.gains if each.row == row)
                lead = fmean(seeds.values()) - 51
                yield rf"{letter(row)} differs by # \[#, #\]", [lead, gain.low, gain.high]

    def of_row(self, row):
        runs = list(self.f1.get(row, {}).values())
        if runs:
            yield "^: #(?: ± #)?", [fmean(runs), *([stdev(runs)] if len(runs) > 1 else [])]
        if not (found := self.results.contrast_of(*row)):
            return
        sides = [self.f1.get(each, {}) for each in (row, (found.reference, row.size))]
        if self.design.ladder and found.verdict:
            sides = [
                {n: side[n] for n in range(1, count + 1)}
                for side, count in zip(sides, found.seeds, strict=True)
            ]
        if row.size or self.design.fine_tunes:
            sides = [{n: side[n] for n in sides[0].keys() & sides[1].keys()} for side in sides]
        if found.verdict:
            yield r"[Uu]ncorrected:? \[#, #\]", [found.alone_low, found.alone_high]
            yield "at # and # seeds", [len(side) for side in sides]
            yield "at # seeds a side", sorted({len(side) for side in sides})
            yield "Better by at least #", [found.low]
            yield "Worse by at least #", [-found.high]
            yield "would need about # seeds", [found.seeds_needed]
            em = self.results.main_comparison(row, "em")  # every run has the same
            yield r"EM on test: (?:negligible|cannot tell) # \[#, #\]", [0, em.low, em.high]
        if all(sides):
            ends = [found.low, found.high] if found.verdict else []
            difference = fmean(sides[0].values()) - fmean(sides[1].values())
            yield r"(?<=[A-Z»d]) (?=[-+])#(?: \[#, #\])?", [difference, *ends]


def letter(name):
    return NAME.sub(r"«\1»", str(name))


def check(text, facts):
    """Strikes out each phrase whose numbers are right, and no number may be left."""
    for phrase, expected in facts:

        def strike(found, expected=expected):
            given = [each for each in found.groups() if each]
            digits = min((len(each.partition(".")[2]) for each in given), default=0)
            numbers = [float(each.replace(",", "")) for each in given]
            assert numbers == pytest.approx(expected, abs=0.51 / 10**digits), found.string
            return " Struck"

        text = re.sub(phrase.replace("#", NUMBER), strike, text)
    assert not re.search(r"\d", text.replace("F1", "")), text


@settings(SEEDED, max_examples=30)
@given(studies())
def test_the_methods_the_notes_and_the_summary(study):
    results = analyse(study)
    facts, paragraph = Facts(results), letter(paper.methods(results))
    check(" ".join([paragraph, *map(letter, notes.caveats(results))]), facts.general())
    assert ("We trained" in paragraph) == bool(study.records)
    assert ("unfinished" in paragraph) == any(
        not results.standing.has_ended(run) for run in facts.asked
    )
    assert len(re.findall(r"seed \d+ of", paragraph)) == len(study.failures)

    head, *blocks = re.split(r"\n  (?=«)", letter(tables.terminal_summary(results)))
    check(head, facts.general())
    for row, block in zip(results.standing.rows, blocks, strict=True):
        check(block.removeprefix(letter(row)), [*facts.of_row(row), *facts.general()])


@settings(SEEDED, max_examples=6)
@given(studies())
def test_the_page(study):
    def words(markup):
        return letter(
            " ".join(html.unescape(re.sub("<[^>]*>", " ", markup.replace("<wbr>", ""))).split())
        )

    results = analyse(study)
    facts, text = Facts(results), page(results, [], {}, find_changes(results, None))
    cards = re.findall('<article class="card".*?<h3>(.*?)</h3>(.*?)</article>', text, re.DOTALL)
    rows = {letter(row): row for row in results.standing.contrasts}
    assert sorted(words(title) for title, _ in cards) == sorted(rows)
    for title, card in cards:
        check(words(card), [*facts.of_row(rows[words(title)]), *facts.general()])
    leads = re.findall(
        '<section id="(?:verdicts|scores|costs|sets)">.*?<p>(.*?)</p>', text, re.DOTALL
    )
    check(words(" ".join(leads)), facts.general())
    assert f"<dd>{len(study.records)} of {len(facts.asked)}</dd>" in text


@pytest.mark.parametrize(
    ("loss", "warning"), [(9, "gave"), (0.01, "may have given"), (1e-9, None), (-1, None)]
)
def test_fine_tuning_is_paired_and_shows_where_it_started(loss, warning):
    variants = [
        Variant(name="v0", starts_from="a" * 64),
        Variant(name="v1", reference="v0", starts_from="a" * 64),
        Variant(name="v2", reference="v0"),
    ]
    world = Invented(lambda *_: 0, [0.5] * 3, variants=variants)
    world.manifest = world.manifest.model_copy(update={"fine_tunes": "reader"})
    unscored = analyse(world.finished())
    assert tables.as_json(unscored, [])["starting_model"] is None
    before = loss + min(each.scores["test"]["f1"].mean for each in unscored.variants[:2])
    results = analyse(fine_tuning(world, world.finished(), before))
    assert [each.paired for each in results.contrasts] == [True, False]
    start = tables.as_json(results, [])["starting_model"]
    assert start["f1"] == pytest.approx(before)
    assert [each["variant"] for each in start["gains"]] == ["v0", "v1"]
    found = re.search("Fine-tuning (.*) a worse model", " ".join(notes.caveats(results)))
    assert (found and found[1]) == warning
    assert f"fine-tuned reader, which scores {before:.1f} F1" in paper.methods(results)
    assert f"reader, not fine-tuned & 100.0 & {before:.1f}" in paper.scores(results)


def test_what_a_set_shares_and_leaves_out_is_told():
    manifest = Invented(lambda *_: 0).manifest
    selection, held_out = manifest.evaluation_sets
    held_out = held_out.model_copy(update={"shared_passages": 1200, "unlabelled": 1})
    lines = notes.left_out(manifest.model_copy(update={"evaluation_sets": [selection, held_out]}))
    unlabelled, shared = lines
    assert "test leave out 1 unlabelled question." in unlabelled
    assert "test shares 1,200 passages with the training or selection data" in shared
