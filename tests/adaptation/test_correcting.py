"""From a feature to a corrected reader, and what that reader can do."""

import json
import shlex
import shutil
import subprocess
import sys
from contextlib import chdir
from pathlib import Path

import numpy as np
import pytest

import qafeatures
from qafeatures import packages
from qafeatures.adaptation import adapt as adapting
from qafeatures.commands import main
from qafeatures.corpus import Example, read_examples
from qafeatures.errors import SetupError, UserError
from qafeatures.features import kept_code
from qafeatures.runtime.correction.columns import Design
from qafeatures.runtime.correction.correction import Correction
from qafeatures.runtime.correction.options import MODEL_COLUMNS
from qafeatures.runtime.documents.passages import cut
from tests.adaptation.invented import FEATURE, TINY, market, typed_feature
from tests.screening.invented import ELSEWHERE

FIXTURE = TINY.parents[1] / "correction-v1"
NEW = market(40, seed=1)
ASKED = {key: NEW[0][key] for key in ("question", "context")}
(ANSWER,) = NEW[0]["answers"]


def f1_of(reader, rows=NEW):
    return qafeatures.score(rows, reader.answer(read_examples(rows))).f1


def kept(result):
    return next(row for row in result.rows if row["kept"])


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    (folder := tmp_path_factory.mktemp("market")).joinpath("stalls.py").write_text(FEATURE)
    return folder


@pytest.fixture(scope="module")
def adapted(home):
    return qafeatures.adapt(market(), TINY, [home / "stalls.py"], method="correct", threads=1)


def test_a_feature_makes_a_better_reader_and_gets_the_credit(adapted):
    rows = {row["method"]: row for row in adapted.rows}
    assert list(rows) == [
        *("untouched", "corrected", "corrected + words"),
        *("corrected + features", "corrected + features + words"),
    ]
    assert max(rows[name]["f1"] for name in list(rows)[:3]) < 50
    assert (kept(adapted)["f1"], kept(adapted)["features"]) == (100, ["seller"])
    assert f1_of(adapted.reader) == 100 == round(adapted.expected_f1.value)
    assert adapted.reader(**ASKED)["confidence"] > 0.9
    assert "Your features added +" in repr(adapted)


def test_the_screens_figure_is_what_adapt_ships():
    rows, features = market(80), ["bigram_match"]
    screened = qafeatures.screen(rows, TINY, features, test=ELSEWHERE)
    result = qafeatures.adapt(rows, TINY, features, method="correct")
    f1s = {row["method"]: row["f1"] for row in result.rows}
    (found,) = (row for row in screened.rows if not row["placebo"])
    assert found["f1"] == pytest.approx(f1s["corrected + features"], abs=1e-3)
    assert screened.models[0].findings.refit_f1 == pytest.approx(f1s["corrected"])


def test_a_saved_reader_has_its_own_code_and_needs_no_torch(adapted, tmp_path):
    adapted.save(tmp_path / "reader")
    program = (
        "import sys; sys.modules['torch'] = None; import qafeatures;"
        f"print(qafeatures.load('./reader')(**{ASKED!r})['answer'])"
    )
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True)
    assert done.stdout.decode().strip() == ANSWER, done.stderr


def test_searching_and_screening_use_the_correction(adapted):
    text = "It rained on the quay all day.\n\n" * 200 + ASKED["context"]
    assert adapted.reader(ASKED["question"], text, threshold=1)["answer"] == ANSWER
    assert adapted.reader.search(ASKED["question"], [text], threshold=1)[0]["answer"] == ANSWER
    findings = qafeatures.screen(NEW, adapted.reader, ["shape"]).models[0].findings
    assert findings.model_f1 == findings.refit_f1 == 100


def test_the_reader_says_which_feature_moved_an_answer(adapted):
    example = Example(None, ASKED["context"], ASKED["question"])
    explanation = adapted.reader.explain(example)
    assert explanation.before == qafeatures.load(TINY)(**ASKED)["answer"] != ANSWER
    assert next(iter(explanation.moves)) == "seller"
    assert len(adapted.reader.marks(example).flags["seller"]) == 1
    assert qafeatures.load(TINY).explain(example) is None


def test_a_long_passage_is_explained_in_the_part_that_has_the_answer(adapted):
    rain = "It rained on the quay all day, and Ann Lee rowed home. " * 8 + "\n\n"
    text = f"{rain * 8}{ASKED['context']}\n\n{rain * 8}"
    (found,) = adapted.reader.search(ASKED["question"], [text], top_k=1, threshold=1)
    part = next(x for x in cut(0, text) if 0 <= found["start"] - x.start < len(x.text))
    whole, alone = (Example(None, each, ASKED["question"]) for each in (text, part.text))
    assert adapted.reader.explain(whole) == adapted.reader.explain(alone) is not None


@pytest.mark.parametrize("weight", [-50, 50])
def test_a_span_that_differs_only_in_markup_needs_no_explanation(weight):
    """One of these corrections prefers the shortest span, and the other the longest."""
    weights = weight * np.array([name == "log_length" for name in MODEL_COLUMNS], np.float32)
    correction = Correction([], Design([], words=False), weights, may_abstain=False)
    reader = qafeatures.load(TINY).with_correction(correction)
    reader.manifest.no_answer_threshold = 1  # or the model alone would abstain
    assert reader("Who rowed?", "| Ann |")["answer"] == "Ann"
    assert reader.explain(Example(None, "| Ann |", "Who rowed?")) is None


def test_the_longest_answer_binds_a_correction_too():
    rows = [row | {"answers": [row["context"].split("\n")[0]]} for row in market()]
    reader = qafeatures.adapt(rows, TINY, [], method="correct").reader
    assert reader(**ASKED)["answer"] == ASKED["context"].split("\n")[0]
    assert len(reader(**ASKED, max_answer_len=2)["answer"].split()) <= 2


def test_abstaining_is_one_of_the_candidates():
    rows, new = (market(90, seed, unanswerable=0.4) for seed in (0, 1))
    result = qafeatures.adapt(rows, TINY, [typed_feature()], method="correct")
    assert result.reader.learnt_to_abstain and f1_of(result.reader, new) == 100


def test_a_function_with_no_file_works_until_it_is_saved(tmp_path):
    result = qafeatures.adapt(market(), TINY, [typed_feature()], method="correct")
    assert f1_of(result.reader) == 100
    with pytest.raises(SetupError, match="needs the feature seller to be in a file"):
        result.save(tmp_path / "reader")
    assert not any(tmp_path.iterdir())


def test_nor_can_a_reader_that_was_adapted_from_such_a_one_be_saved(tmp_path):
    first = qafeatures.adapt(market(), TINY, [typed_feature()], method="correct")
    second = qafeatures.adapt(market(seed=2), first.reader, method="calibrate")
    with pytest.raises(SetupError, match="needs the feature seller to be in a file"):
        second.save(tmp_path / "reader")


def test_two_files_of_one_name_are_refused(tmp_path):
    files = [tmp_path / folder / "alike.py" for folder in ("v-1", "v-2")]
    for file, code in zip(
        files, (FEATURE, FEATURE.replace("in sellers", "not in sellers")), strict=True
    ):
        file.parent.mkdir()
        file.write_text(code)
    with pytest.raises(UserError, match="would be stored as alike:seller"):
        qafeatures.adapt(market(), TINY, files, method="correct")


def test_a_feature_that_fails_on_an_unrelated_passage_is_refused_at_once():
    def fragile(passage, question):
        return [passage.words.index(question.words[2])] * len(passage)

    with pytest.raises(SetupError, match="must give values for any text"):
        qafeatures.adapt(market(), TINY, [fragile], method="correct")


def test_unreadable_rows_teach_no_abstaining_and_a_constant_feature_is_named():
    def never(text):
        return [0] * len(text)

    blank = [{"id": n, "context": "", "question": "Who?", "answers": []} for n in range(12)]
    result = qafeatures.adapt(market() + blank, TINY, [typed_feature(), never], method="correct")
    assert not result.reader.learnt_to_abstain
    assert "These features give every word the same value: never." in result.notes


def test_a_second_correction_builds_on_the_first(adapted, tmp_path):
    lines = [
        row | {"answers": [next(x for x in row["context"].split("\n") if row["answers"][0] in x)]}
        for row in market(100, seed=3)
    ]
    qafeatures.adapt(lines[:60], adapted.reader, [], method="correct").save(tmp_path / "twice")
    reader = qafeatures.load(tmp_path / "twice")
    assert len(reader.corrections) == 2 and f1_of(reader, lines[60:]) > 95


def test_the_untouched_reader_stays_if_nothing_is_likely_to_be_better(adapted):
    result = qafeatures.adapt(market(seed=2), adapted.reader, method="correct")
    assert kept(result)["method"] == "untouched" and len(result.reader.corrections) == 1
    assert "Nothing is likely to beat the untouched reader" in repr(result)


def test_an_edit_during_the_run_does_not_reach_the_reader(tmp_path, monkeypatch):
    (file := tmp_path / "edited.py").write_text(FEATURE)

    def edit_and_choose(*arguments, choose=adapting.choose):
        file.write_text(FEATURE.replace("word in sellers", "False"))
        return choose(*arguments)

    monkeypatch.setattr(adapting, "choose", edit_and_choose)
    assert f1_of(qafeatures.adapt(market(), TINY, [file], method="correct").reader) == 100


def test_the_screen_ends_with_a_command_that_works(tmp_path, capsys):
    (tmp_path / "my_stalls.py").write_text(FEATURE)
    (tmp_path / "my data.json").write_text(json.dumps(market()))
    with chdir(tmp_path):
        main(["screen", "my data.json", f"--model={TINY}", "--features=my_stalls.py", "-o", "out"])
        step = next(x for x in capsys.readouterr().out.splitlines() if "qafeatures adapt" in x)
        arguments = shlex.split(step.partition("qafeatures ")[2])
        assert arguments[1] == "my data.json" and main([*arguments, "--method=correct"]) == 0
        assert f1_of(qafeatures.load(Path("out/reader"))) == 100


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(FIXTURE, shutil.copytree(TINY, tmp_path / "r"), dirs_exist_ok=True)


def test_a_correction_of_format_1_gives_its_answers_but_only_to_those_who_trust_it(
    stored, monkeypatch
):
    monkeypatch.setattr(packages, "is_own", lambda _: False)
    monkeypatch.setattr("qafeatures.runtime.trust.is_own", lambda _: False)
    monkeypatch.setattr(kept_code, "_allowed", [])
    with pytest.raises(SetupError, match="--include-package fixture_stalls"):
        qafeatures.load(stored)
    reader = qafeatures.load(stored, include_package=["fixture_stalls"])
    expected = map(json.loads, (FIXTURE / "answers.jsonl").read_text().splitlines())
    for line, then in zip(reader.answer(read_examples(NEW[:8])), expected, strict=True):
        assert line == pytest.approx(then, abs=1e-3)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("", None, "correction.json is missing or damaged"),
        ("assets", None, "lack the code of seller"),
        ("weights.npz", b"", "weights.npz is missing or damaged"),
        ("correction.json", b"[1]", "correction.json is missing or damaged"),
        ("correction.json", b'{"format_version": 99}', "Upgrade qafeatures"),
        (
            "correction.json",
            b'{"format_version": 1, "may_abstain": false, "words": false, "features": []}',
            "27 finite weights",
        ),
    ],
)
def test_a_reader_never_runs_without_its_whole_correction(stored, name, content, cause):
    path = stored / "corrections" / "1" / name
    shutil.rmtree(path) if content is None else path.write_bytes(content)
    with pytest.raises(SetupError, match=cause):
        qafeatures.load(stored)
