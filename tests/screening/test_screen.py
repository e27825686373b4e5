import json
import zlib
from collections import Counter

import numpy as np
import pandas as pd
import pytest

import qafeatures
from qafeatures.corpus import read_examples
from qafeatures.errors import UserError
from qafeatures.evaluation import logit
from qafeatures.evaluation.folds import Folds
from qafeatures.evaluation.intervals import Estimate
from qafeatures.features.library.matching import content_match
from qafeatures.screening.choosing import JUDGING
from qafeatures.screening.findings import NOTHING_FOUND, PROMISING, UNCLEAR, Gains
from tests.screening.invented import CUES, ELSEWHERE, invent


def flag(passage, question):
    return content_match(passage, question)


def rescaled(passage, question):
    return 7 - 3e4 * flag(passage, question)


def row(passage, question):
    return np.column_stack([flag(passage, question), np.arange(len(passage)) % 2])


def wide_row(passage, question):
    return np.column_stack([flag(passage, question), np.eye(7)[np.arange(len(passage)) % 7]])


def two_strings(passage, question):
    return ["yes" if each else "no" for each in flag(passage, question)]


def many_strings(passage, question):
    return np.where(flag(passage, question), "asked", passage.lowercase_words)


def early_cues(passage, question):
    return flag(passage, question) & (question.words[1] in CUES[:4])


def late_cues(passage, question):
    return flag(passage, question) & (question.words[1] in CUES[4:])


def length(text):
    return [len(word) for word in text.words]


def constant(text):
    return [3] * len(text)


def screen(rows, nbest, *functions):
    """The findings on all the rows, and each feature's by its name."""
    result = qafeatures.screen(rows, features=functions, predictions=nbest, test=ELSEWHERE)
    findings = result.models[0].findings
    return findings, {each.name: each for each in findings.features}


@pytest.fixture(scope="module")
def every_kind():
    kinds = flag, rescaled, row, wide_row, two_strings, many_strings, length, constant
    return screen(*invent(), *kinds)


def test_every_kind_of_value_finds_what_the_model_misses(every_kind):
    result, found = every_kind
    knowing = {"flag", "rescaled", "row", "wide_row", "two_strings", "many_strings"}
    for name, each in found.items():
        assert each.gains.verdict == (PROMISING if name in knowing else NOTHING_FOUND)
        assert (each.gains.f1 > 97) == (name in knowing)
        assert each.gains.f1 == pytest.approx(result.refit_f1 + each.gains.over_refit.value)
        assert each.gains.f1 == pytest.approx(result.model_f1 + each.gains.over_model.value)
    assert {name for name, each in found.items() if each.is_placebo} == {"noise", "shuffled_match"}


def test_rescaling_changes_nothing(every_kind):
    first, *others = (every_kind[1][name].gains for name in ("flag", "rescaled", "two_strings"))
    for other in others:
        assert other.over_refit == first.over_refit
        assert other.information.value == pytest.approx(first.information.value, rel=1e-3)


def test_a_constant_gains_nothing_and_is_named(every_kind):
    result, found = every_kind
    gain = found["constant"].gains.over_refit
    assert gain.value == 0 and -1 < gain.low == -gain.high < 0  # other articles may differ
    assert result.warnings == ["These features give every word the same value: constant."]


def test_a_fixed_question_is_shown_with_both_answers_and_the_marks(every_kind):
    change = every_kind[1]["flag"].fixes.clearest[0]
    example = change.example
    assert tuple(change.after) == example.label != tuple(change.before)
    assert [example.passage[slice(*span)] for span in change.marked] == [example.question[4:-4]]


def test_the_set_takes_features_that_add_and_no_copies(every_kind):
    chosen = every_kind[0].chosen
    (name,) = chosen.names
    assert chosen.gains == every_kind[1][name].gains  # so no second verdict can contradict its own
    chosen = screen(*invent(), early_cues, length, late_cues)[0].chosen
    assert sorted(chosen.names) == ["early_cues", "late_cues"]
    assert chosen.gains.over_refit.low > 40
    assert chosen.questions == 160


def test_the_judging_articles_have_no_part_in_choosing():
    rows, nbest = invent()
    folds = Folds(read_examples(rows))
    judging = {rows[place]["context"] for number in JUDGING for place in folds.places[number]}

    def only_there(passage, question):
        return flag(passage, question) & (passage.text in judging)

    result, found = screen(rows, nbest, only_there)
    assert found["only_there"].gains.over_refit.value > 15
    assert result.chosen.names == []


def test_a_feature_can_teach_the_model_to_abstain():
    result, found = screen(*invent(unanswerable=0.5), flag)
    assert result.refit_f1 < 75
    assert found["flag"].gains.f1 > 97


def test_the_refit_abstains_by_itself_where_the_passage_lacks_what_is_asked_about():
    rows, nbest = invent(unanswerable=0.4, skill=9)
    spans = {key: [each for each in ranked if each["text"]] for key, ranked in nbest.items()}
    result, found = screen(rows, spans, flag)
    assert result.model_f1 < 70 and result.refit_f1 > 97
    assert found["flag"].gains.verdict == NOTHING_FOUND


def answer_lines(rows, nbest, answer_of):
    """Output lines whose own answers need not be their likeliest spans."""
    return [
        {"id": row["id"], "answer": answer_of(row), "top_answers": nbest[row["id"]]} for row in rows
    ]


def test_a_feature_gets_no_credit_for_abstaining_where_the_model_already_does():
    rows, nbest = invent(unanswerable=0.3, skill=9)
    spans = {key: [each for each in ranked if each["text"]] for key, ranked in nbest.items()}
    lines = answer_lines(rows, spans, lambda row: "".join(row["answers"]))
    for line in lines:
        line["no_answer_probability"] = 0.1 if line["answer"] else 0.9
    result, found = screen(rows, lines, flag)
    assert result.model_f1 == result.refit_f1 == 100
    assert found["flag"].gains.verdict == NOTHING_FOUND
    assert found["flag"].fixes.count == 0


def test_a_feature_that_beats_the_refit_but_not_the_model_is_not_promising():
    rows, nbest = invent()
    # These answers are right, but stand nowhere in the passage, so no refit can give them.
    lines = answer_lines(rows, nbest, lambda row: f"The {row['answers'][0]}!")
    result = qafeatures.screen(rows, features=[early_cues], predictions=lines)
    best = result.rows[0]
    assert result.models[0].f1 == 100
    assert best["low"] > 0 > best["over_model_high"]
    assert (best["verdict"], best["fixes"]) == (UNCLEAR, 0)
    assert f"unclear: {best['over_model']:+.2f} [" in repr(result)


@pytest.mark.parametrize(
    ("lows", "verdict", "doubt"),
    [
        ((1, 1, 1), PROMISING, ""),
        ((-1, 1, 1), NOTHING_FOUND, ""),
        ((1, -1, 1), UNCLEAR, "+5.00 [-1.00, +9.00] over the model itself"),
        ((1, 1, -1), UNCLEAR, "+5.0 [-1.0, +9.0] in information"),
    ],
)
def test_a_clear_gain_that_is_not_promising_says_why(lows, verdict, doubt):
    gains = Gains(50, *(Estimate(5, low, 9) for low in lows))
    assert (gains.verdict, gains.doubt) == (verdict, doubt)


def test_little_evidence_is_called_worthless():
    result, _ = screen(*invent(count=40, articles=1), flag)
    assert "Only 40 questions have a right answer" in result.warnings[0]
    rows, nbest = invent()
    misplaced = {key: each if n % 3 == 0 else [] for n, (key, each) in enumerate(nbest.items())}
    assert "66% of the questions have no good one" in screen(rows, misplaced, flag)[0].warnings[1]
    with pytest.raises(UserError, match="at least 5 passages"):
        qafeatures.screen(rows[:4], features=[flag], predictions=nbest)


def test_arguments_in_the_wrong_place_or_form_are_named():
    rows, nbest = invent(10)
    for model in flag, nbest, list(nbest.values()):
        with pytest.raises(UserError, match="`model` takes names"):
            qafeatures.screen(rows, model)
    with pytest.raises(UserError, match=r"a function, a name or a file, not \{'shape'"):
        qafeatures.screen(rows, features={"shape": flag}, predictions=nbest)


@pytest.mark.parametrize("articles", [1, 5, 20])
def test_the_study_tests_on_questions_that_no_feature_ever_saw(tmp_path, articles):
    rows, nbest = invent(100, articles)
    seen = set()

    def spy(text):
        seen.add(text.text)
        return [0] * len(text)

    result = qafeatures.screen(rows, features=[spy, "exact_match"], predictions=nbest)
    result.save(tmp_path)
    train, dev, test = (
        {each.passage for each in read_examples(tmp_path / "data" / f"{name}.json")}
        for name in ("train", "dev", "test")
    )
    assert len(test) == result.test_questions == 20 == 100 - result.questions
    assert test.isdisjoint(seen) and train | dev <= seen
    assert result.models[0].f1 == pytest.approx(qafeatures.score(rows, nbest).f1)
    assert "on 100 questions. The figures below are on 80 of them" in repr(result)


def test_ones_own_test_questions_are_not_screened_either():
    rows, nbest = invent(60)
    result = qafeatures.screen(rows, features=[flag], predictions=nbest, test=rows[:10])
    assert result.questions == 50
    assert "10 of the questions are on test passages" in result.notes[0]


def test_questions_that_the_model_was_trained_on_are_left_out():
    rows, nbest = invent(100)
    lines = answer_lines(rows, nbest, lambda row: nbest[row["id"]][0]["text"])
    marked = [line | {"trained_on": True} for line in lines]
    keys = {"features": [flag], "test": ELSEWHERE}
    result = qafeatures.screen(rows, predictions=marked[:40] + lines[40:], **keys)
    alone = qafeatures.screen(rows[40:], predictions=lines[40:], **keys)
    assert result.rows == alone.rows
    assert (result.models[0].f1, result.models[0].questions) == (alone.models[0].f1, 60)
    assert "was trained on 40 of these questions" in repr(result)
    with pytest.raises(UserError, match="trained on 100 of these questions"):
        qafeatures.screen(rows, predictions=marked, **keys)


def test_a_second_screen_fits_only_what_changed_and_is_never_stale(monkeypatch):
    rows, nbest = invent(100)
    wanted, fits, fit = set(), [], logit.fit
    monkeypatch.setattr(logit, "fit", lambda *args, **keys: fits.append(1) or fit(*args, **keys))

    def listed(passage, question):
        return flag(passage, question) & (question.words[1] in wanted)

    def run(rows=rows, nbest=nbest):
        fits.clear()
        features = [listed, length, "bigram_match"]
        return qafeatures.screen(rows, features=features, predictions=nbest).rows

    first = run()
    assert run() == first and not fits
    wanted.update(CUES)  # no code has changed
    edited = run()
    assert edited[0]["feature"] == "listed" and edited[0]["f1"] > 97
    assert len(fits) < 20
    other_labels = run(
        rows=[row | {"answers": ["It"]} if row["id"] < "q3" else row for row in rows]
    )
    other_model = run(nbest=invent(100, skill=3)[1])
    assert len({json.dumps(each) for each in (first, edited, other_labels, other_model)}) == 4
    assert run() == edited  # from nothing, since the last screen had another model


def test_a_notebook_gets_a_table_and_a_plot_and_no_study_of_its_functions(tmp_path):
    rows, nbest = invent(100)
    typed = {}
    exec("def asked(passage, question): return [w in question.words for w in passage.words]", typed)
    result = qafeatures.screen(pd.DataFrame(rows), features=[typed["asked"]], predictions=nbest)
    assert pd.DataFrame(result.rows).feature[0] == "asked"
    assert Counter(result._repr_html_().split())["<circle"] == len(result.rows) == 3
    with pytest.warns(
        UserWarning, match="leaves out asked, since .* a .py file|no feature is left"
    ):
        result.save(tmp_path)
    assert {path.name for path in tmp_path.glob("[!.]*")} == {
        "report.html",
        "screen.json",
        "table.tex",
    }


def promising_placebos(screens, count, articles):
    """The share of screens of one placebo alone, and so uncorrected, that find it promising."""
    hits = 0
    for seed in range(screens):
        if seed % 20 == 0:
            rows, nbest = invent(count, articles, seed, unanswerable=0.2 * (seed % 40 == 0))

        def placebo(passage, question, seed=seed):
            rng = np.random.default_rng([seed, zlib.crc32((passage.text + question.text).encode())])
            values = rng.random(len(passage))
            return (values, values < 0.1)[seed % 2]

        hits += screen(rows, nbest, placebo)[1]["placebo"].gains.verdict == PROMISING
    return hits / screens


def test_placebos_are_seldom_promising():
    assert promising_placebos(10, 100, 10) == 0


@pytest.mark.slow
@pytest.mark.parametrize(("count", "articles"), [(60, 5), (300, 16), (1000, 48)])
def test_placebos_are_seldom_promising_in_many_screens(count, articles):
    share = promising_placebos(200, count, articles)
    print(f"{count} questions on {articles} articles: {share:.1%}")
    assert share <= 0.05
