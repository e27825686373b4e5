import pickle
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from qafeatures.corpus import Example
from qafeatures.errors import SetupError
from qafeatures.features.base import checked_values, count_all, model_type
from qafeatures.features.cache import compute_or_recall, keeping_values
from qafeatures.features.declaration import feature
from qafeatures.features.edits import check_unedited
from qafeatures.features.finding import find_function, find_named
from qafeatures.features.function import FunctionFeature
from qafeatures.features.vocabulary import PlainVocabulary
from qafeatures.text.preparation import Normalization, Preparer
from qafeatures.text.spacy_tagger import SpacyTagger


def pair_for(made, passage="Dogs ran far", question="Who runs?", **normalization):
    prepare = Preparer(SpacyTagger(), made.layers, Normalization(**normalization))
    return prepare([(0, Example(0, passage, question))])[0].pair


def sides(function, **keys):
    made = FunctionFeature(function, **keys)
    pair = pair_for(made)
    vocabulary = PlainVocabulary.from_counts(count_all([made], [pair]))
    values = (
        checked_values(made, text, pair, vocabulary) for text in (pair.passage, pair.question)
    )
    return [made.display(each, vocabulary) for each in values]


def length(text, scale=1):
    return [scale * len(word) for word in text.words]


def asked(passage, question):
    return [lemma in question.layers["lemma"] for lemma in passage.layers["lemma"]]


def initials(passage, question):
    return [word[0] + question.words[0][0] for word in passage.words]


def test_a_function_of_one_text_runs_on_both_sides_with_its_options():
    assert sides(length, options={"scale": 2}) == [["8", "6", "6"], ["6", "8", "2"]]


def test_whole_numbers_are_values_and_not_ids():
    made = FunctionFeature(length)
    pair = pair_for(made)
    assert model_type(checked_values(made, pair.passage, pair, None)) is np.float32


def test_a_function_of_both_has_its_layers_found_and_a_constant_on_the_question():
    assert sides(asked) == [["0", "1", "0"], ["0", "0", "0"]]
    assert sides(asked, question_value=1)[1] == ["1", "1", "1"]


def test_strings_that_depend_on_the_question_are_counted():
    assert sides(initials) == [["DW", "rW", "fW"], ["", "", ""]]


def test_a_declared_function_stays_plain_and_pickles():
    made = pickle.loads(pickle.dumps(FunctionFeature("stem_match")))
    pair = pair_for(made, "Runs far")
    assert made.function(pair.passage, pair.question).tolist() == [True, False]
    assert checked_values(made, pair.question, pair, None).tolist() == [False, True, False]


def test_the_parse_survives_dropped_punctuation():
    made = FunctionFeature(feature(layers=["head", "chunk"])(lambda text: [0] * len(text)))
    text = pair_for(made, '"Oh," said the old man.', drop_punctuation=True).passage
    assert [text.words[head] for head in text.layers["head"]] == ["said"] * 2 + ["man"] * 2 + [
        "said"
    ]
    assert [text.words[chunk] for chunk in text.noun_chunks] == [["the", "old", "man"]]


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda text: text.layers["lema"], "asks for the layer 'lema'. Choose from lemma"),
        (feature(layers=["tags"])(lambda text: text.words), "asks for the layer 'tags'"),
        (lambda text: text.words[1:], "12 values for a text of 13 tokens"),
        (lambda passage, question: [0] * len(question), "7 values for a text of 13 tokens"),
        (lambda text: None, "gave None"),
        (lambda text: "x" * len(text), "a number for each token"),
        (lambda text: [None, *text.words[1:]], "a string, which may be empty"),
        (lambda text: np.zeros((len(text), 2, 2)), "the same kind of value"),
        (lambda text: text.word, r"test_function.py, line \d+\): AttributeError"),
        (lambda a, b, c: [], r"must take \(text\) or \(passage, question\)"),
    ],
)
def test_a_mistake_is_refused_before_any_data(function, cause):
    with pytest.raises(SetupError, match=f"^The feature <lambda> .*{cause}"):
        FunctionFeature(function)


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda text: text.layers["tag"] if len(text) < 4 else text.words, r'layers=\["tag"\]'),
        (lambda text: text.words if len(text) < 4 else [0] * len(text), "a number for each"),
        (lambda text: [[0] * len(text)] * len(text), "the same kind of value"),
        (lambda text: [1e99] * len(text), "NaN or infinity"),
    ],
)
def test_a_mistake_that_only_some_texts_show_names_the_function_too(function, cause):
    with pytest.raises(SetupError, match=f"^The feature <lambda> .*{cause}"):
        sides(function)


def test_a_misspelt_option_or_name():
    with pytest.raises(SetupError, match=r"length cannot take its options.*'scal'"):
        FunctionFeature(length, {"scal": 2})
    with pytest.raises(SetupError, match='The nearest is "bigram_match"'):
        find_function("bigram")


@pytest.fixture
def module(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def write(source):
        sys.modules.pop("ideas", None)
        (tmp_path / "ideas.py").write_text(source)

    yield write
    sys.modules.pop("ideas", None)


def test_a_files_features_are_the_public_functions_that_it_defines(module):
    module("from os.path import join\ndef _helper(): ...\ndef b(text): ...\ndef a(text): ...\n")
    assert find_named(["ideas.py", "noise"]) == ["ideas:b", "ideas:a", "noise"]
    assert find_named(["ideas.py:a"]) == ["ideas:a"]
    with pytest.raises(SetupError, match='defines no feature "join"'):
        find_function("ideas:join")


def test_slow_values_are_kept_until_the_function_changes(module, tmp_path, monkeypatch):
    monkeypatch.setattr(time, "process_time", iter(range(99)).__next__)

    def values_and_calls(value, folder="study"):
        module(f"CALLS = []\ndef f(p, q):\n    CALLS.append(p)\n    return [{value}] * len(p)\n")
        made = FunctionFeature("ideas:f")
        pair = pair_for(made)
        with keeping_values(tmp_path / folder):
            compute_or_recall(made, [pair], "")
        values = checked_values(made, pair.passage, pair, None).tolist()
        return values, len(sys.modules["ideas"].CALLS) - 1  # but for the trial

    assert values_and_calls(2) == ([2, 2, 2], 1)
    assert values_and_calls(2) == ([2, 2, 2], 0)
    assert values_and_calls(3) == ([3, 3, 3], 1)
    assert values_and_calls(2, "another") == ([2, 2, 2], 1)


def test_closures_partials_and_generators_keep_their_own_values(module, tmp_path):
    module(
        "from functools import partial\n"
        "def _longer(text, n): return (len(word) > n for word in text.words)\n"
        "def _make(n): return lambda text: _longer(text, n)\n"
        "over2, over3, over4 = _make(2), _make(3), partial(_longer, n=4)\n"
    )
    made = [pickle.loads(pickle.dumps(FunctionFeature(each))) for each in find_named(["ideas.py"])]
    pair = pair_for(made[0])
    with keeping_values(tmp_path):
        for each in made:
            compute_or_recall(each, [pair], "")
    found = {each.name: checked_values(each, pair.passage, pair, None).sum() for each in made}
    assert found == {"over2": 3, "over3": 1, "over4": 0}


@pytest.mark.parametrize(
    "change",
    [
        "def _load(): WORDS.append('X')\n_load()",
        "def _load():\n    global WORDS\n    WORDS = ['X']\n_load()",
        "def _rule(f): WORDS.append(f())\n@_rule\ndef _one(): return 'X'",
        "unused = WORDS.append('X')",
    ],
)
def test_the_hash_follows_whatever_fills_a_variable(module, change):
    def source(more):
        module(f"WORDS = []\ndef f(text): return [w in WORDS for w in text.words]\n{more}\n")
        return FunctionFeature("ideas:f").source

    assert source(change) != source(change.replace("X", "Y"))
    assert source(change) == source(f"{change}\nOTHER = set('ab')\ndef g(text): return WORDS")


def test_a_file_that_an_option_names_by_default_is_hashed(module, tmp_path):
    module("def f(text, words_file='words.txt'): return [0] * len(text)\n")
    hashes = set()
    for words in "ab":
        (tmp_path / "words.txt").write_text(words)
        hashes.update(FunctionFeature("ideas:f").file_hashes())
    assert len(hashes) == 2


def test_a_fault_in_the_module_gives_its_line(module):
    module("import re\nCUE = re.compile('(')\n")
    with pytest.raises(SetupError, match="ideas cannot be loaded: line 2: "):
        find_named(["ideas.py"])


def test_a_model_notices_that_its_function_was_edited(module, capsys):
    def check(value):
        module(f"def f(text): return [{value} for word in text.words]\n")
        check_unedited(
            FunctionFeature("ideas:f"), Path(__file__).parents[2] / "fixtures/function-v1"
        )
        return capsys.readouterr().err

    assert check("len(word)") == ""
    assert "warning: ideas:f has been edited" in check("len(word.strip())")
    with pytest.raises(SetupError, match=r"gives other values\. Restore it"):
        check("len(word) + 1")
