import importlib
import sys

import pytest
from allennlp.common import Registrable
from allennlp.data import TokenIndexer

from qafeatures.features.source import older_hash
from qafeatures.packages import import_module
from qafeatures.study.planning.configs import code_hashes

FEATURE = '''
import re
from helpers import clean

LIMIT = 3
WORDS = {"a"}
WORDS.add("b")


class Long:
    """Marks long words."""

    def values(self, word):
        return len(clean(word)) > LIMIT or word in WORDS
'''
HELPERS = "def clean(word):\n    return word.strip()\n"


@pytest.fixture
def hash_of(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def compute(feature, helpers=HELPERS):
        folder = tmp_path / str(len(list(tmp_path.iterdir())))
        folder.mkdir()
        monkeypatch.syspath_prepend(folder)
        for name, source in (("mine", feature), ("helpers", helpers)):
            (folder / f"{name}.py").write_text(source)
        try:
            importlib.import_module("mine")
            return older_hash("mine:Long", effects=False)
        finally:
            del sys.modules["mine"]
            sys.modules.pop("helpers", None)

    return compute


@pytest.mark.parametrize(
    ("old", "new"), [(" > ", " >= "), ("= 3", "= 4"), ('"b"', '"c"'), ("strip", "lower")]
)
def test_an_edit_to_whatever_the_class_reaches_changes_its_hash(hash_of, old, new):
    assert hash_of(FEATURE.replace(old, new), HELPERS.replace(old, new)) != hash_of(FEATURE)


def test_comments_and_other_definitions_do_not(hash_of):
    edited = FEATURE.replace("Marks long", "Flags long").replace("= 3", "= (3)  # letters")
    edited += "\nimport os\nSEPARATOR = os.sep\n\nclass Other:\n    limit = LIMIT\n"
    assert hash_of(edited, f"{HELPERS}\ndef unused():\n    pass\n") == hash_of(FEATURE)


def test_an_import_inside_a_method_is_followed_before_it_has_run(hash_of):
    lazy = FEATURE.replace("from helpers import clean", "")
    lazy = lazy.replace("        return", "        from helpers import clean\n        return")
    assert hash_of(lazy, HELPERS.replace("strip", "lower")) != hash_of(lazy)


def test_a_class_is_found_by_its_type_or_its_bare_name_and_ours_are_not():
    class Base(Registrable):
        pass

    Base.register("a_class_of_ones_own")(type("Own", (Base,), {"__module__": __name__}))
    for named in ("a_class_of_ones_own", {"type": "a_class_of_ones_own"}):
        config = {"parts": [named, {"type": "qafeatures.plugin.QuestionReader"}]}
        assert code_hashes(config).keys() == {
            "code.a_class_of_ones_own",
            "reads.a_class_of_ones_own",
        }


LISTED = """
from allennlp.data import TokenIndexer
from qafeatures.data.indexer import FeatureIndexer

@TokenIndexer.register("listed_words")
class Listed(FeatureIndexer):
    def __init__(self):
        super().__init__()
        self.words = open("class.txt").read()

def listed(text):
    return [word in open("function.txt").read() for word in text.words]
"""


def test_a_word_list_changes_the_new_hash_and_stored_keys_keep_the_old(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in {"lists.py": LISTED, "class.txt": "a", "function.txt": "a"}.items():
        (tmp_path / name).write_text(text)
    config = {"a": {"type": "listed_words"}, "b": {"type": "function", "function": "lists:listed"}}

    def changed_by(file):
        before = code_hashes(config)
        (tmp_path / file).write_text("b")
        return [role for role, digest in code_hashes(config).items() if digest != before[role]]

    import_module("lists")
    try:
        assert changed_by("class.txt") == ["reads.listed_words"]
        assert changed_by("function.txt") == ["reads.lists:listed"]
        hashes = code_hashes(config)
    finally:
        del sys.modules["lists"], Registrable._registry[TokenIndexer]["listed_words"]
    # As the release that did not look at files computed them.
    assert hashes["code.listed_words"].startswith("9c542f52178815af")
    assert hashes["code.lists:listed"].startswith("a54e50a00a0474f0")
