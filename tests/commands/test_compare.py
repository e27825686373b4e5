import json

import pytest
from scipy import stats

from qafeatures.commands import main

IDS = [f"{article}{number}" for article in "abcd" for number in range(3)]
ROWS = [f"{key},{key[0]},Ivo sold figs.,Who?,Ivo" for key in IDS]


@pytest.fixture
def compare(tmp_path, capsys):
    def compare(a, b, rows=ROWS, options=()):
        paths = [tmp_path / name for name in ("gold.csv", "a.json", "b.json")]
        paths[0].write_text("\n".join(["id,title,context,question,answer", *rows]))
        paths[1].write_text(json.dumps(a))
        paths[2].write_text(json.dumps(b))
        status = main(["compare", *map(str, paths), *options])
        output = capsys.readouterr()
        return (json.loads(output.out) if status == 0 else None), output.err

    return compare


def test_b_minus_a_with_articles_as_the_sample(compare):
    a = {key: "Ivo" if key < "c1" else "figs" for key in IDS}
    result, notes = compare(a, dict.fromkeys(IDS, "Ivo"))
    low = stats.ttest_1samp([0, 0, 200 / 3, 100], 0).confidence_interval().low
    assert (result["questions"], result["articles"]) == (12, 4)
    assert notes == "note: the questions are on only 4 articles, so the intervals are rough.\n"
    assert result["f1"] == pytest.approx(
        {"a": 700 / 12, "b": 100, "difference": 500 / 12, "low": low, "high": 100}
    )
    one_question = stats.t.ppf(0.975, 3) * 100 / 12  # agreeing on twelve does not settle it
    assert result["AvNA"] == pytest.approx(
        {"a": 100, "b": 100, "difference": 0, "low": -one_question, "high": one_question}
    )


def test_missing_predictions_count_as_wrong(compare):
    result, notes = compare(dict.fromkeys(IDS, "Ivo"), dict.fromkeys(IDS[3:], "Ivo"))
    assert result["exact"]["difference"] == -25
    assert "b.json count as wrong: 3" in notes


def test_what_cannot_be_compared(compare):
    answers = {"a0": "Ivo"}
    assert "no prediction in" in compare(answers, {"other": "Ivo"})[1]
    assert "has one question" in compare(answers, answers, ROWS[:1])[1]
    assert "all on one article" in compare(answers, answers, ROWS[:3])[1]


def test_questions_without_gold_are_counted_or_refused(compare):
    answers = dict.fromkeys(IDS, "Ivo")
    assert (
        "left out of the scores: 1 of 13"
        in compare(answers, answers, [*ROWS, "e,e,Ivo sold fi"])[1]
    )
    blank = [row.removesuffix("Ivo") for row in ROWS]
    assert "has no gold answers" in compare(answers, answers, blank)[1]


def test_named_columns_may_be_those_of_one_file(compare):
    plain, own = dict.fromkeys(IDS, "figs"), [{"key": key, "reply": "Ivo"} for key in IDS]
    options = ["--prediction-columns", "id=key", "answer=reply"]
    assert compare(plain, own, options=options)[0]["f1"]["difference"] == 100
    assert "no column or key 'key'" in compare(plain, plain, options=options)[1]
