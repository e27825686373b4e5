"""A feature depends on the user's modules and files however it reaches them, and a model's copy of
them works anywhere and never drifts."""

import json
import os
import pickle
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from qafeatures.errors import SetupError
from qafeatures.features import copied_code, kept_code
from qafeatures.features.function import FunctionFeature
from qafeatures.features.kept_code import build_function, code_from, records_of
from qafeatures.features.trial import spaced_text
from qafeatures.text.pair import Pair

FIXTURES = Path(__file__).parents[2] / "fixtures"
IMPORTS = "import functools, importlib, os, runpy, sys\nfrom pathlib import Path\nimport numpy\n"
LOADED = "\ndef f(text): return [word in WORDS for word in text.words]\n"
CALLED = "\ndef f(text): return [word in _words() for word in text.words]\n"
#: Each finds the word Ann in a file of its own folder, and gives it to `f`.
WAYS = {
    "open": "WORDS = open('words.txt').read().split()" + LOADED,
    "pathlib": "WORDS = Path('lists/more.txt').resolve().read_text().split()" + LOADED,
    "beside": "WORDS = Path(__file__).with_name('words.txt').read_text().split()" + LOADED,
    "absolute": "WORDS = open('PROJECT/words.txt').read().split()" + LOADED,
    "home": "WORDS = open(os.path.expanduser('~/project/words.txt')).read().split()" + LOADED,
    "parent": "WORDS = open('../project/words.txt').read().split()" + LOADED,
    "numpy": "WORDS = numpy.loadtxt('words.txt', str, ndmin=1)" + LOADED,
    "glob": "WORDS = [p.read_text() for p in Path('lists').glob('*.txt')]" + LOADED,
    "optional": "WORDS = [open('words.txt').read()] if os.path.exists('words.txt') else []"
    + LOADED,
    "each call": "def _words(): return Path('words.txt').read_text().split()" + CALLED,
    "cached": "@functools.cache\ndef _words(): return open('words.txt').read().split()" + CALLED,
    "option": "def f(text, words_file='words.txt'):\n"
    "    return [w == os.read(os.open(words_file, os.O_RDONLY), 9).decode() for w in text.words]",
    "import": "from helper import WORDS" + LOADED,
    "helper's file": "from opener import WORDS" + LOADED,
    "package": "from kit import WORDS" + LOADED,
    "globals": "import helper\ndef _words(): return globals()['hel' + 'per'].WORDS" + CALLED,
    "importlib": "def _words(): return importlib.import_module('helper').WORDS" + CALLED,
    "dunder": "def _words(): return __import__('helper').WORDS" + CALLED,
    "sys.modules": "import helper\ndef _words(): return sys.modules['helper'].WORDS" + CALLED,
    "sys.path": "sys.path.insert(0, 'lists')\nfrom deep import WORDS" + LOADED,
    "runpy": "WORDS = runpy.run_path(str(Path(__file__).with_name('helper.py')))['WORDS']" + LOADED,
    "exec": "exec(open('helper.py').read())" + LOADED,
    "untried import": "def f(text):\n    if len(text) > 2: return [0] * len(text)\n"
    "    import kit.inner\n    return [word in kit.inner.WORDS for word in text.words]",
}
FILES = {
    "words.txt": "Ann",
    "lists/more.txt": "Ann",
    "lists/deep.py": "WORDS = ['Ann']",
    "helper.py": "WORDS = ['Ann']",
    "opener.py": "WORDS = open('words.txt').read().split()",
    "kit/__init__.py": "from .inner import WORDS",
    "kit/inner.py": "WORDS = ['Ann']",
}


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    (folder := tmp_path / "project").mkdir()
    monkeypatch.chdir(folder)
    return folder


def write(source, name="Ann"):
    source = IMPORTS + source.replace("PROJECT", os.getcwd())
    for file, text in (FILES | {"ideas.py": source}).items():
        Path(file).parent.mkdir(exist_ok=True)
        Path(file).write_text(text.replace("Ann", name))


def build(model=None, function="ideas:f"):
    return build_function(FunctionFeature, {"function": function}, model)


def marked(feature):
    text = spaced_text(["Ann", "Bob"], {})
    values = feature.pair_values(text, Pair(text, text, {}), None)
    return [word for word, value in zip(text.words, values, strict=True) if value]


@pytest.mark.parametrize("way", WAYS)
def test_an_edit_changes_the_key_and_never_a_models_values(way, project, tmp_path, monkeypatch):
    path, models = list(sys.path), (tmp_path / "first", tmp_path / "second")
    write(WAYS[way])
    key = build(models[0]).key
    assert build().key == key
    write(WAYS[way], "Bob")
    assert build().key != key and marked(build()) == ["Bob"]
    assert marked(build(models[0])) == ["Ann"]

    build(models[1])
    (elsewhere := tmp_path / "a" / "b").mkdir(parents=True)
    monkeypatch.chdir(elsewhere)
    monkeypatch.setenv("HOME", str(elsewhere.parent))
    monkeypatch.setenv("QAFEATURES_CACHE", str(tmp_path / "new cache"))
    shutil.rmtree(project)
    kept_code._opened.clear()
    features = [pickle.loads(pickle.dumps(build(each))) for each in models]
    for each in models:  # as an archive's unpacked folder goes
        shutil.rmtree(each)
    assert [marked(each) for each in features * 2] == [["Ann"], ["Bob"]] * 2
    assert sys.path == path and not {"ideas", "helper", "kit"} & sys.modules.keys()


def test_the_key_ignores_comments_docstrings_and_the_projects_place(project, monkeypatch):
    write(WAYS["open"])
    key = build().key
    monkeypatch.chdir(shutil.copytree(project, project.with_name("moved")))
    write(WAYS["open"].replace("text): ", 'text):  # a note\n    """Is listed."""\n    '))
    assert build().key == key


def test_what_the_process_has_imported_or_tried_before_changes_no_key(project, monkeypatch):
    write(WAYS["cached"] + "import opener\ndef g(text): return f(text)\ndef h(t): return t.is_stop")
    Path("opener.py").write_text("WORDS = open('lists/more.txt').read()")
    monkeypatch.syspath_prepend(project)
    try:
        theirs = __import__("ideas")
        f, g, h = (build(function=f"ideas:{name}").code for name in "fgh")
        assert sys.modules["ideas"] is theirs
    finally:
        del sys.modules["ideas"], sys.modules["opener"]
    names = [{file.name for file in code.files} for code in (f, g, h)]
    assert names == [{"more.txt", "words.txt"}] * 2 + [{"more.txt"}]


def test_what_a_function_reaches_only_on_real_data_changes_no_later_key():
    write("def f(text): return [len(text) < 3 and bool(open('words.txt').read())] * len(text)")
    feature = build()
    assert marked(feature) == ["Ann", "Bob"] and build().key == feature.key


def test_a_config_says_that_a_notebooks_function_needs_a_file(tmp_path):
    with pytest.raises(SetupError, match="in a file of its own"):
        build(tmp_path / "model", "__main__:f")


def test_a_library_finds_nothing_in_the_features_folder(tmp_path, monkeypatch):
    (installed := tmp_path / "site-packages").mkdir()
    (installed / "curious.py").write_text("try: import helper\nexcept ImportError: helper = None")
    monkeypatch.syspath_prepend(installed)
    write("import curious\n" + WAYS["open"])
    assert list(build().code.sources) == ["ideas"] and sys.modules.pop("curious").helper is None


def test_an_installed_package_of_features_is_copied_with_its_data(tmp_path, monkeypatch):
    (package := tmp_path / "site-packages" / "ours").mkdir(parents=True)
    (package / "__init__.py").touch()
    (package / "words.txt").write_text("Ann")
    source = "from importlib.resources import files\n"
    source += "WORDS = [(files('ours') / 'words.txt').read_text()]"
    (package / "lists.py").write_text(source + LOADED)
    monkeypatch.syspath_prepend(package.parent)
    build(tmp_path / "model", "ours.lists:f")
    shutil.rmtree(package)
    kept_code._opened.clear()
    assert marked(build(tmp_path / "model", "ours.lists:f")) == ["Ann"]


def test_a_namespace_package_behind_a_link_finds_the_file_beside_it(project, tmp_path, monkeypatch):
    write("")
    source = "WORDS = [Path(__file__).resolve().with_name('more.txt').read_text()]"
    Path("lists/mine.py").write_text(IMPORTS + source + LOADED)
    (tmp_path / "link").symlink_to(project)
    monkeypatch.syspath_prepend(tmp_path / "link")
    monkeypatch.chdir(tmp_path)
    build(tmp_path / "model", "lists.mine:f")
    shutil.rmtree(project)
    kept_code._opened.clear()
    assert marked(build(tmp_path / "model", "lists.mine:f")) == ["Ann"]


def test_a_new_file_where_the_code_looks_is_noticed():
    write(WAYS["glob"])
    assert marked(build()) == ["Ann"]
    Path("lists/new.txt").write_text("Bob")
    assert marked(build()) == ["Ann", "Bob"]


def test_logs_passwords_and_libraries_files_stay_out_of_a_model(tmp_path):
    Path(".env").write_text("secret")
    reads = "open('.env').read(); open('log.txt', 'a').close(); open(numpy.__file__).read()\n"
    write(reads + WAYS["open"])
    build(tmp_path / "model")
    assert list(records_of(tmp_path / "model")[0].listing.files) == ["ideas.py", "words.txt"]


def test_a_file_that_the_trial_does_not_open_is_refused_or_named_by_an_option(tmp_path):
    body = (
        "\n    if len(text) > 2: return [0] * len(text)\n    try: words = open(PATH).read()\n"
        "    except Exception: words = ''\n    return [word in words for word in text.words]"
    )
    write("def f(text):" + body.replace("PATH", "'words.txt'"))
    with pytest.raises(SetupError, match=r"opens .*words.txt, which it did not open"):
        marked(build(tmp_path / "model"))
    write("def f(text, lists_file='lists'):" + body.replace("PATH", "f'{lists_file}/more.txt'"))
    feature = build(tmp_path / "other")
    shutil.rmtree("lists")
    assert marked(feature) == ["Ann"]


def test_a_large_file_is_checked_where_it_lies(tmp_path, monkeypatch):
    monkeypatch.setattr(copied_code, "LARGEST_COPIED", 2)
    write(WAYS["each call"])
    feature = build(tmp_path / "model")
    assert marked(feature) == ["Ann"] and not list((tmp_path / "model").rglob("words.txt"))
    Path("words.txt").write_text("Bob")
    with pytest.raises(SetupError, match=r"words.txt has changed since"):
        marked(feature)


def test_an_edited_or_damaged_copy_is_refused(tmp_path):
    write(WAYS["open"])
    build(model := tmp_path / "model")
    next(model.rglob("words.txt")).write_text("Bob")
    with pytest.raises(SetupError, match="not the file that the model was trained with"):
        build(model)
    next(model.rglob("function-*.json")).write_text("{")
    with pytest.raises(SetupError, match="is damaged"):
        build(model)


def test_values_that_change_with_the_environment_are_refused_unless_they_always_vary(
    tmp_path, monkeypatch
):
    write(
        "def f(text): return [word == os.getenv('WORD') for word in text.words]\n"
        "def g(text): return numpy.random.default_rng().random(len(text))"
    )
    build(tmp_path / "model"), build(tmp_path / "model", "ideas:g")
    monkeypatch.setenv("WORD", "Ann")
    assert marked(build(tmp_path / "model", "ideas:g")) == ["Ann", "Bob"]
    with pytest.raises(SetupError, match="gives other values here than in training"):
        build(tmp_path / "model")


def test_threads_share_two_versions_and_see_their_own_files(tmp_path):
    source = "def _words(): return {open('words.txt').read()} & {*__import__('helper').WORDS}"
    features = []
    for name in "Ann", "Bob":
        write(source + CALLED, name)
        features.append(build(tmp_path / name))
    Path("words.txt").write_text("Cy")

    def both(feature):
        return marked(feature), Path("words.txt").read_text()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(both, features * 200)) == [(["Ann"], "Cy"), (["Bob"], "Cy")] * 200


def test_a_new_run_can_take_its_code_from_another_model(tmp_path):
    write(WAYS["open"])
    build(tmp_path / "start")
    Path("ideas.py").unlink()
    with code_from(tmp_path / "start"):
        assert marked(build()) == marked(build(tmp_path / "tuned")) == ["Ann"]
    assert marked(build(tmp_path / "tuned")) == ["Ann"]


def test_a_model_of_format_1_notices_that_its_function_was_edited(capsys):
    def check(value):
        Path("ideas.py").write_text(f"def f(text): return [{value} for word in text.words]\n")
        build(FIXTURES / "function-v1")
        return capsys.readouterr().err

    assert check("len(word)") == ""
    assert "warning: ideas:f has been edited" in check("len(word.strip())")
    Path("words.txt").touch()
    assert "too old to tell" in check("len(word + open('words.txt').read())")
    with pytest.raises(SetupError, match=r"gives other values\. Restore it"):
        check("len(word) + 1")


def test_a_model_of_format_2_runs_its_copy():
    (record,) = records_of(FIXTURES / "function-v2")
    record.allow()
    feature = build(FIXTURES / "function-v2")
    assert marked(feature) == ["Ann"] and feature.code.digest() == record.source


def test_a_newer_record_is_refused(tmp_path):
    model = shutil.copytree(FIXTURES / "function-v2", tmp_path / "model")
    next(model.rglob("function-*.json")).write_text(json.dumps({"format_version": 99}))
    with pytest.raises(SetupError, match="Upgrade qafeatures"):
        build(model)
