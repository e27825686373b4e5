import json
import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import qafeatures
from qafeatures.corpus import Example, parse_request
from qafeatures.errors import SetupError, UserError
from qafeatures.runtime.manifest import FORMAT_VERSION

FIXTURES = Path(__file__).parents[2] / "fixtures"
TINY = FIXTURES / "export-v1" / "reader"
PASSAGE = "The choir sang in Tarn in 1976 and in Holm in 1980. Its leader was Rafe Odum."
WHERE, WHO = "Where did the choir sing in 1980?", "Who led the choir?"
UNANSWERABLE = {
    "question": "Who paid for the harbour?",
    "context": "The harbour at Vela opened in 1884. Ines Marr built its wall, and Otto Lund added "
    "a lighthouse in 1902.",
}


def lines_of(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


@pytest.fixture(scope="module")
def reader():
    return qafeatures.load(TINY)


@pytest.mark.parametrize("version", [*range(1, FORMAT_VERSION + 1), "1-encoder"])
def test_an_export_of_each_version_gives_the_answers_that_it_gave(version):
    folder = FIXTURES / f"export-v{version}"
    examples = map(parse_request, lines_of(folder / "questions.jsonl"))
    lines = list(qafeatures.load(folder / "reader").answer(examples))
    saved = (line | {"confidence": None} for line in lines_of(folder / "answers.jsonl"))
    assert lines == [pytest.approx(line, abs=1e-4) for line in saved]


def test_it_is_called_as_the_pipeline_was(reader):
    one = reader(question=WHERE, context=PASSAGE)
    assert (one["answer"], one["start"], one["end"]) == ("Holm", 38, 42)
    assert 0.4 < one["score"] <= 1
    assert json.loads(json.dumps(one)) == one
    pair = {"question": WHERE, "context": PASSAGE}
    assert reader(WHERE, PASSAGE) == reader(pair) == one
    two = [one, reader(WHO, PASSAGE)]
    assert reader(question=[WHERE, WHO], context=[PASSAGE] * 2) == two
    assert reader(np.array([WHERE, WHO]), PASSAGE) == two
    assert reader(each for each in (pair, pair | {"question": WHO})) == two
    assert reader(pair, pair | {"question": WHO}) == two
    assert reader(pair, pair | {"question": WHO}, pair) == [*two, one]
    assert reader({"question": [WHERE, WHO], "context": [PASSAGE] * 2}) == two
    assert reader([{"question": [WHERE, WHO], "context": [PASSAGE] * 2}]) == two
    assert reader(SimpleNamespace(question_text=WHERE, context_text=PASSAGE)) == one
    assert reader(pair, align_to_words=True, doc_stride=128, batch_size=8, device=-1) == one
    assert qafeatures.load(reader.folder, device=-1)(pair) == one
    with pytest.raises(UserError, match="on the CPU"):
        qafeatures.load(reader.folder, device=0)
    assert reader(pair, topk=2) == reader(pair, top_k=2)
    with pytest.raises(TypeError, match="treshold"):
        reader(pair, treshold=1)
    assert reader(pair, top_k=None, threshold=np.float32(0.5), max_answer_len=np.int64(20)) == one
    assert pickle.loads(pickle.dumps(reader))(pair) == one
    assert reader(WHERE, (PASSAGE,)) == [one]
    assert reader([], []) == reader([]) == []


def test_top_k_gives_a_list_in_which_an_abstention_comes_first(reader):
    best, *others = reader(WHERE, PASSAGE, top_k=3)
    assert best == reader(WHERE, PASSAGE)
    assert best["score"] > others[0]["score"] >= others[1]["score"]
    assert [bool(each["answer"]) for each in reader(UNANSWERABLE, top_k=2)] == [False, True]


def test_options(reader):
    assert (reader(UNANSWERABLE)["answer"], reader(UNANSWERABLE)["start"]) == ("", None)
    assert reader(UNANSWERABLE, handle_impossible_answer=True)["answer"] == ""
    assert reader(UNANSWERABLE, handle_impossible_answer=False)["answer"]
    assert reader(WHERE, PASSAGE, threshold=0)["answer"] == ""
    assert reader(WHO, PASSAGE)["answer"] == "Rafe Odum"
    assert " " not in reader(WHO, PASSAGE, max_answer_len=1, threshold=1)["answer"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((WHERE,), "both a question and a context"),
        ((), "both a question and a context"),
        ((None, PASSAGE), "question is missing"),
        ((WHERE, " "), "passage is blank"),
        ((WHERE, 7), "must be text"),
        (([WHERE, ""], PASSAGE), "Item 1 of the list: the question is blank"),
        (([WHERE, WHO], [PASSAGE]), "as many questions as contexts"),
        ((WHERE, "x" * 2_000_001), "over the limit"),
    ],
)
def test_bad_input_is_a_value_error_that_names_the_cause(reader, arguments, message):
    with pytest.raises(ValueError, match=message):
        reader(*arguments)


@pytest.mark.parametrize("options", [{"top_k": 0}, {"threshold": 2}, {"max_answer_len": 2.0}])
def test_bad_options(reader, options):
    with pytest.raises(UserError, match=r"at least 1|from 0 to 1"):
        reader(WHERE, PASSAGE, **options)


def test_answers_depend_on_neither_threads_nor_company(reader):
    passages = [f"{PASSAGE} " * count for count in (1, 60, 90, 3)] * 3  # windows, a search
    alone = [qafeatures.load(TINY, threads=1)(WHERE, passage) for passage in passages[:4]] * 3
    several = qafeatures.load(TINY, threads=3)
    assert several(WHERE, passages) == alone
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda passage: several(WHERE, passage), passages)) == alone


def test_candidates_are_the_likeliest_raw_spans(reader):
    examples = [Example(1, PASSAGE, WHO), Example(2, "", "", error="blank"), Example(3, "Ivo", WHO)]
    many, none, one = reader.candidates(examples, 30)
    line = reader(WHO, PASSAGE)
    assert many.offsets[0].tolist() == [line["start"], line["end"]]
    assert np.exp(many.log_probabilities[0]) == pytest.approx(line["score"], abs=0.01)
    assert len(set(map(tuple, many.offsets))) == 30 and (np.diff(many.log_probabilities) <= 0).all()
    assert (len(none.offsets), one.offsets.tolist()) == (0, [[0, 3]])
    assert np.exp([*one.log_probabilities, one.log_no_answer]).sum() == pytest.approx(1)


def test_one_pass_gives_both_the_answers_and_the_candidates(reader):
    examples = [Example(0, "", "", error="blank")]
    examples += (Example(count, f"{PASSAGE} " * count, WHO) for count in (1, 90))
    lines, candidates = zip(*reader.answers_with_candidates(examples, 30), strict=True)
    assert list(lines) == list(reader.answer(examples))
    assert len(candidates[0].offsets) == 0
    for line, found in zip(lines[1:], candidates[1:], strict=True):
        assert found.offsets[0].tolist() == [line["start"], line["end"]]
        assert line["start"] in found.edges.offsets[:, 0] and len(found.offsets) == 30


def test_marks(reader):
    marks = reader.marks(Example(None, "Choirs sang. The choir left.", "Which choir left?"))
    assert marks.tokens[:2] == [[0, 6], [7, 11]]
    assert marks.flags["exact_match"] == [4, 5]
    assert marks.flags["stem_match"] == [0, 4, 5]
    assert marks.flags["best_sentence"] == [3, 4, 5, 6]
    assert marks.labels["shape"][1] == "xxxx"


@pytest.mark.parametrize(
    "name",
    ["reader.json", "read.onnx", "end_logits.onnx", "vocabulary.json", "assets/vectors-tokens.npy"],
)
def test_a_cut_file_is_named(name, tmp_path):
    folder = shutil.copytree(TINY, tmp_path / "reader")
    (folder / name).write_bytes((folder / name).read_bytes()[:200])
    with pytest.raises(SetupError, match=rf"{Path(name).stem}.* is missing or damaged"):
        qafeatures.load(folder)


def test_a_newer_format_is_refused(tmp_path):
    (tmp_path / "reader.json").write_text('{"format_version": 99}')
    with pytest.raises(SetupError, match=r"format 99.*Upgrade"):
        qafeatures.load(tmp_path)


def test_paths(monkeypatch):
    monkeypatch.setenv("HOME", str(TINY.parent))
    assert qafeatures.load("~/reader").folder == TINY
    with pytest.raises(UserError, match="no file or folder"):
        qafeatures.load("./squad3")
    with pytest.raises(UserError, match="give its name as a string"):
        qafeatures.load(Path("squad1"))


def test_the_manuals_example(reader, monkeypatch):
    monkeypatch.chdir(Path(__file__).parents[2])
    monkeypatch.setattr(qafeatures, "load", lambda: reader)
    page, names = Path("docs/tasks/asking.md").read_text(encoding="utf-8"), {}
    exec(page.partition("```python")[2].partition("```")[0], names)
    assert ["error" in line for line in names["lines"]] == [False] * 40 + [True]
