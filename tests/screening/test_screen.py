import zlib

import numpy as np
import pytest

from qafeatures.errors import UserError
from qafeatures.evaluation.folds import Folds
from qafeatures.features.function import FunctionFeature
from qafeatures.features.library.matching import content_match
from qafeatures.screening.choosing import CHOOSING, JUDGING
from qafeatures.screening.reordering import ALL_THE_OTHERS, Outcome, Reordering
from qafeatures.screening.screen import NOTHING_FOUND, PROMISING, run_screen, verdict
from qafeatures.screening.telling import telling_features
from qafeatures.screening.texts import prepare_texts
from tests.screening.invented import CUES, invent, model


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


def screened(*functions, **keys):
    examples, found = invent(**keys)
    (result,) = run_screen(examples, [model(examples, found)], functions).models
    return result, {each.name: each for each in result.findings}


@pytest.fixture(scope="module")
def every_kind():
    return screened(flag, rescaled, row, wide_row, two_strings, many_strings, length, constant)


def test_every_kind_of_value_finds_what_the_model_misses(every_kind):
    result, found = every_kind
    knowing = {"flag", "rescaled", "row", "wide_row", "two_strings", "many_strings"}
    assert {each.name for each in result.survivors} == knowing
    for name in knowing:
        assert result.reference_f1 + found[name].f1.estimate > 97
    assert [name for name, each in found.items() if not each.reference] != []
    assert all(found[name].verdict == NOTHING_FOUND for name in found.keys() - knowing)


def test_rescaling_changes_nothing(every_kind):
    _, found = every_kind
    assert found["rescaled"].f1 == found["two_strings"].f1 == found["flag"].f1
    assert found["rescaled"].information.estimate == pytest.approx(
        found["flag"].information.estimate, rel=1e-3
    )


def test_a_constant_gains_nothing_and_is_named(every_kind):
    result, found = every_kind
    gain = found["constant"].f1
    assert gain.estimate == 0 and -1 < gain.low == -gain.high < 0  # other articles may differ
    assert result.warnings == ["Constant on the text as this model reads it: constant."]


def test_a_fixed_question_is_shown_with_both_answers_and_the_marks(every_kind):
    change = every_kind[1]["flag"].fixed[0]
    example = change.example
    assert tuple(change.after) == example.label != tuple(change.before)
    assert [example.passage[slice(*span)] for span in change.marked] == [example.question[4:-4]]


def test_the_set_takes_features_that_add_and_no_copies(every_kind):
    assert len(every_kind[0].choice.features) == 1
    result, _ = screened(early_cues, length, late_cues)
    assert sorted(result.choice.features) == ["early_cues", "late_cues"]
    assert result.choice.f1.low > 40
    assert result.choice.questions == 160


def test_the_judging_articles_have_no_part_in_choosing():
    examples, found = invent()
    folds = Folds(examples)
    judging = {examples[place].passage for number in JUDGING for place in folds.places[number]}

    def only_there(passage, question):
        return flag(passage, question) & (passage.text in judging)

    (result,) = run_screen(examples, [model(examples, found)], [only_there]).models
    assert result.findings[0].f1.estimate > 15
    assert result.choice.features == []
    articles = [
        {examples[p].document for n in part for p in folds.places[n]}
        for part in (CHOOSING, JUDGING)
    ]
    assert articles[0].isdisjoint(articles[1])


def test_a_feature_can_teach_the_model_to_abstain():
    result, found = screened(flag, unanswerable=0.5)
    assert result.reference_f1 < 75
    assert result.reference_f1 + found["flag"].f1.estimate > 97


def test_little_evidence_is_called_worthless():
    result, _ = screened(flag, count=40, articles=1)
    assert "only 40 have a good candidate" in result.warnings[0]
    examples, found = invent()
    misplaced = [
        each if n % 3 == 0 else type(each)(each.offsets * 0 + (0, 2), each.log_probabilities, 0)
        for n, each in enumerate(found)
    ]
    (result,) = run_screen(examples, [model(examples, misplaced)], [flag]).models
    assert "66% of the questions have no good one" in result.warnings[1]
    with pytest.raises(UserError, match="at least 5 passages"):
        Folds(examples[:4])


def test_few_articles_give_no_gain_in_f1_past_a_hundred_points():
    examples, found = invent(count=10, articles=5)
    questions = prepare_texts(examples, [constant]).questions
    reordering = Reordering(Folds(examples), questions, model(examples, found).candidates)
    scores = 100.0 * (reordering.folds.units % 2)
    after, before = (Outcome(np.zeros(10), each, each) for each in (scores, 100 - scores))
    f1, information = reordering.gains(after, before, 0.05)
    assert (f1.low, f1.estimate, f1.high) == (-100, pytest.approx(-20), 100)
    assert (information.low, information.high) == pytest.approx((-156.02, 116.02), abs=0.01)


def test_telling_the_gold_span_from_the_chosen_one():
    examples, found = invent(120)
    chosen = [
        next(span for span in map(tuple, each.offsets.tolist()) if span != example.label)
        for example, each in zip(examples, found, strict=True)
    ]
    told = telling_features(examples, chosen, [constant, flag])
    assert [(each.name, each.right) for each in told] == [("flag", 100), ("constant", 50)]


def promising_placebos(screens, count, articles):
    """The share of screens of one placebo alone, and so uncorrected, that find it promising."""
    hits = 0
    for seed in range(screens):
        if seed % 20 == 0:
            examples, found = invent(count, articles, seed, unanswerable=0.2 * (seed % 40 == 0))
            texts, folds = prepare_texts(examples, [constant]), Folds(examples)
            reordering = Reordering(folds, texts.questions, model(examples, found).candidates)

        def placebo(passage, question, seed=seed):
            rng = np.random.default_rng([seed, zlib.crc32((passage.text + question.text).encode())])
            values = rng.random(len(passage))
            return (values, values < 0.1)[seed % 2]

        evidence = reordering.evidence(FunctionFeature(placebo), texts.vocabulary)
        after = reordering.outcome(reordering.scores(evidence.columns, ALL_THE_OTHERS))
        hits += verdict(*reordering.gains(after, reordering.reference, 0.05)) == PROMISING
    return hits / screens


def test_placebos_are_seldom_promising():
    assert promising_placebos(20, 200, 10) <= 0.05


@pytest.mark.slow
@pytest.mark.parametrize(("count", "articles"), [(60, 5), (300, 16), (1000, 48)])
def test_placebos_are_seldom_promising_in_many_screens(count, articles):
    share = promising_placebos(200, count, articles)
    print(f"{count} questions on {articles} articles: {share:.1%}")
    assert share <= 0.05
