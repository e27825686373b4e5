import pickle
import time
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from qafeatures.corpus import Example
from qafeatures.errors import SetupError
from qafeatures.features.base import PlainVocabulary, checked_values, count_all, model_type
from qafeatures.features.cache import compute_or_recall, keeping_values
from qafeatures.features.declaration import feature
from qafeatures.features.finding import find_function
from qafeatures.features.function import FunctionFeature
from qafeatures.features.given import make_features, named_files
from qafeatures.features.library.matching import bigram_match
from qafeatures.text.pair import Normalization, Preparer
from qafeatures.text.tagger import SpacyTagger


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
    return (tmp_path / "ideas.py").write_text


ZEROS = "(text): return [0] * len(text)\n"


def test_a_files_features_are_the_public_functions_that_it_defines(module, tmp_path):
    module(f"from os.path import join\ndef _helper(): ...\ndef b{ZEROS}def a{ZEROS}")
    made = make_features([Path("ideas.py"), "noise", "ideas:a", bigram_match, "bigram_match"])
    assert [each.reference for each in made] == ["ideas:b", "ideas:a", "noise", "bigram_match"]
    assert named_files(made) == [str(tmp_path / "ideas.py")]
    assert [each.name for each in make_features("ideas.py:a")] == ["a"]
    with pytest.raises(SetupError) as refusal:
        make_features("ideas:join")
    file = tmp_path / "ideas.py"
    assert str(refusal.value) == f'The module ideas ({file}) defines no feature "join".'


def test_two_files_of_one_name_are_two_modules(module, tmp_path):
    module(f"def f{ZEROS}")
    (other := tmp_path / "more ideas").mkdir()
    (other / "ideas.py").write_text("def f(text): return [1] * len(text)")
    first, second = make_features(["ideas.py", other / "ideas.py"])
    assert (first.sample[0], second.sample[0]) == (0, 1) and first.name != second.name
    assert (first.folder, second.folder) == (tmp_path, other)


def test_a_file_may_not_take_a_librarys_name(module, tmp_path):
    (tmp_path / "random.py").write_text(f"def f{ZEROS}")
    with pytest.raises(SetupError, match="already called random"):
        make_features("random.py")


def test_a_notebooks_function_sees_its_globals_and_says_that_it_needs_a_file():
    cell = {"__name__": "__main__", "LIMIT": 3}
    exec("def long(text): return [len(word) > LIMIT for word in text.words]", cell)
    (before,) = make_features(cell["long"])
    assert sides(cell["long"])[0] == ["1", "0", "0"]
    cell["LIMIT"] = 2
    (after,) = make_features(cell["long"])
    assert sides(cell["long"])[0] == ["1", "1", "1"] and before.key != after.key
    assert after.name == "long" and after.reference is after.folder is None
    with pytest.raises(SetupError, match="A study needs the feature long to be in a file"):
        after.require_file("A study")


def test_lambdas_partials_and_callable_objects_get_distinct_names():
    class Stop:
        def __call__(self, text):
            return text.is_stop

    given = [lambda text: text.is_stop, lambda text: text.words, partial(length, scale=2), Stop()]
    names = [each.name for each in make_features([*given, length])]
    assert names == ["<lambda>", "<lambda>_2", "length", "Stop", f"{__name__}:length"]


def test_the_two_kinds_of_exact_match_describe_themselves():
    cased, uncased = (
        FunctionFeature("exact_match", {"cased": c}).describe() for c in (True, False)
    )
    assert cased.endswith("in the same letter case.") and uncased.endswith("in any letter case.")


def test_slow_values_are_kept_until_the_function_changes(module, tmp_path, monkeypatch):
    monkeypatch.setattr(time, "process_time", iter(range(99)).__next__)

    def values_and_calls(value, folder="study"):
        module(f"CALLS = []\ndef f(p, q):\n    CALLS.append(p)\n    return [{value}] * len(p)\n")
        made = FunctionFeature("ideas:f")
        made.function.__globals__["CALLS"].clear()
        pair = pair_for(made)
        with keeping_values(tmp_path / folder):
            compute_or_recall(made, [pair], "")
        values = checked_values(made, pair.passage, pair, None).tolist()
        return values, len(made.function.__globals__["CALLS"])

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
    made = [pickle.loads(pickle.dumps(each)) for each in make_features("ideas.py")]
    pair = pair_for(made[0])
    with keeping_values(tmp_path):
        for each in made:
            compute_or_recall(each, [pair], "")
    found = {each.name: checked_values(each, pair.passage, pair, None).sum() for each in made}
    assert found == {"over2": 3, "over3": 1, "over4": 0}


def test_a_fault_in_the_module_gives_its_line(module):
    module("import re\nCUE = re.compile('(')\n")
    with pytest.raises(SetupError, match="ideas cannot be loaded: line 2: "):
        make_features("ideas.py")
