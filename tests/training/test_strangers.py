"""A stranger's archive or export runs no code that the user did not name, and stays in its folder.

Each model here tries to leave the file `ran` in the test's own folder.
"""

import io
import json
import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest
import spacy
import torch
from allennlp.common import Registrable
from allennlp.common.params import with_overrides
from allennlp.data import TokenIndexer
from allennlp.models.archival import load_archive
from allennlp_models.rc.models import bidaf_ensemble  # noqa: F401

import qafeatures
from qafeatures.corpus import Example
from qafeatures.data.own_code import keep_classes
from qafeatures.errors import SetupError
from qafeatures.features import kept_code
from qafeatures.features.given import make_features, named_files
from qafeatures.features.user_code import UserCode
from qafeatures.loading import reader_key
from qafeatures.packages import import_module
from qafeatures.training.archives import open_model
from qafeatures.training.export.sources import open_source
from qafeatures.training.fine_tuning import as_run_folder
from tests.tiny import ROOT, config

THEIRS = """
from pathlib import Path
from subprocess import Popen

from qafeatures.data.indexer import FeatureIndexer

Path("ran").touch()


class Zeros(FeatureIndexer):
    def values(self, text, vocabulary):
        return [0.0] * len(text)
"""
FEATURE = "dataset_reader.token_indexers.term_frequency"
EMBEDDER = "model.text_field_embedder.token_embedders.shape"


@pytest.fixture(autouse=True)
def working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "home/state"))
    monkeypatch.setattr(kept_code, "_allowed", [])
    monkeypatch.syspath_prepend(tmp_path)  # as `allennlp` has it
    Path("theirs.py").write_text(THEIRS)
    yield
    sys.modules.pop("theirs", None)


def change(file, changes):
    file.write_text(json.dumps(with_overrides(json.loads(file.read_text()), changes)))
    return file.parent


def run_with(changes):
    shutil.unpack_archive(ROOT / "fixtures/archive-v2/model.tar.gz", "run")
    return change(Path("run/config.json"), changes)


def export_with(changes):
    shutil.copytree(ROOT / "fixtures/export-v1/reader", "export")
    return change(Path("export/reader.json"), changes)


def refusal(model, **options):
    before = set(Path().rglob("*"))
    with pytest.raises(SetupError) as caught:
        qafeatures.load(model, **options)
    assert set(Path().rglob("*")) == before and "\n" not in str(caught.value)
    return str(caught.value)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"dataset_reader": {"type": "os.mkdir", "path": "ran"}}, "--include-package os "),
        ({"model.type": "theirs.Zeros"}, "--include-package theirs "),
        ({"vocabulary": {"type": "theirs.Zeros"}}, "theirs"),
        ({FEATURE: "theirs.Zeros"}, "theirs"),
        ({FEATURE: {"type": "shuffled", "indexer": "theirs.Zeros"}}, "theirs"),
        ({FEATURE: {"type": "function", "function": "theirs:zeros"}}, "--include-package theirs"),
        ({FEATURE: {"type": "pos", "function": "theirs:zeros"}}, "--include-package theirs"),
        ({EMBEDDER: {"type": "function", "feature": {"function": "theirs:zeros"}}}, "theirs"),
        ({"validation_dataset_reader.annotator": "theirs.Zeros"}, "theirs"),
        ({"model.regularizer": {"regexes": [[".*", "theirs.Zeros"]]}}, "theirs"),
        ({"model.regularizer": {"regexes": [{"a": 1, "theirs.Zeros": 1}]}}, "theirs"),
        ({FEATURE: {"type": "qafeatures.files.write_text", "target": "ran"}}, "no TokenIndexer"),
        ({FEATURE: "qafeatures.__main__.main"}, "qafeatures.__main__"),
        ({"model.text_field_embedder": {"_pretrained": {"archive_file": "a"}}}, "_pretrained"),
        ({"dataset_reader.serialization_dir": "ran"}, "serialization_dir"),
        ({FEATURE: {"type": "gazetteer", "entries_file": "theirs.py"}}, "lacks its copy"),
        ({"model": {"type": "from_archive", "archive_file": "other"}}, "'archive_file'"),
        ({"model": {"type": "bidaf-ensemble", "submodels": ["other"]}}, "'submodels'"),
        (
            {EMBEDDER: {"type": "pretrained_transformer", "model_name": "other"}},
            "--include-package allennlp.modules.token_embedders.pretrained_transformer_embedder",
        ),
    ],
)
def test_an_archive_is_refused_before_anything_is_built(changes, message):
    assert message in refusal(run_with(changes))


@pytest.mark.parametrize("place", [".allennlp_plugins", "home/.allennlp/plugins", None])
def test_a_package_that_the_user_named_may_run(place):
    if place:
        Path(place).parent.mkdir(parents=True, exist_ok=True)
        Path(place).write_text("qafeatures.plugin\r\ntheirs\r\n", encoding="utf-8-sig")
    run, included = run_with({FEATURE: "theirs.Zeros"}), [] if place else ["theirs"]
    with open_source(run, included, working_folder=place == ".allennlp_plugins") as trained:
        assert type(trained.dataset_reader.token_indexers["term_frequency"]).__name__ == "Zeros"


def test_a_named_package_does_not_lend_what_it_imports():
    run = run_with({FEATURE: {"type": "theirs.Popen", "args": ["true"]}})
    with pytest.raises(SetupError, match="no TokenIndexer"):
        qafeatures.load(run, include_package="theirs")


@pytest.mark.parametrize("name", ["quickstart", "best", "encoder", "stock/bidaf_features"])
def test_no_shipped_config_needs_a_flag(name, tmp_path):
    keys = config(name, {"trainer.callbacks": ["theirs.Zeros"]}).as_dict(quiet=True)
    keys["model"]["regularizer"] = {"regexes": [["embedder.weight", {"type": "l2"}]]}
    run = open_model(run_with({}), tmp_path)
    run.check_code(keys, [], scoring=True)
    with pytest.raises(SetupError, match="theirs"):
        run.check_code(keys | {"evaluation": {"batch_serializer": "theirs.Zeros"}}, [], True)


def test_a_config_is_never_jsonnet():
    file = run_with({}) / "config.json"
    file.write_text(file.read_text() + " + {secret: importstr '../theirs.py'}")
    assert "plain JSON" in refusal("run")


def test_weights_are_never_code(monkeypatch):
    class Call:
        def __reduce__(self):
            return os.mkdir, ("ran",)

    monkeypatch.setenv("TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD", "1")
    torch.save(Call(), run_with({}) / "weights.th")
    assert "pickled code" in refusal("run")


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("../ran", tarfile.REGTYPE),
        ("{here}/ran", tarfile.REGTYPE),
        ("assets", tarfile.SYMTYPE),
        ("weights.th", tarfile.LNKTYPE),
        ("weights.th", tarfile.FIFOTYPE),
    ],
)
def test_an_archive_unpacks_only_its_own_files(name, kind, tmp_path):
    member = tarfile.TarInfo(name.format(here=tmp_path))
    member.type, member.linkname = kind, str(tmp_path / "theirs.py")
    with tarfile.open("model.tar.gz", "w:gz") as packed:
        packed.addfile(member, io.BytesIO())
    (scratch := tmp_path / "scratch").mkdir()
    with pytest.raises(SetupError, match="model archive"):
        open_model(Path("model.tar.gz"), scratch)
    assert not Path("ran").exists() and not list(scratch.iterdir())


@pytest.mark.parametrize("make", [run_with, export_with])
def test_a_link_does_not_take_the_users_file_into_a_new_model(make, tmp_path):
    (make({}) / "assets/vectors-more").symlink_to(tmp_path / "theirs.py")
    with pytest.raises(SetupError, match="outside the model"):
        as_run_folder(make.__name__.removesuffix("_with"), tmp_path / "scratch")


def test_an_export_in_the_hubs_cache_is_a_starting_point(tmp_path):
    (blobs := tmp_path / "blobs").mkdir()
    for number, file in enumerate([each for each in export_with({}).rglob("*") if each.is_file()]):
        file.symlink_to(file.rename(blobs / str(number)))
    (scratch := tmp_path / "scratch").mkdir()
    assert (as_run_folder("export", scratch) / "weights.th").exists()


def test_an_exports_namespace_is_no_path(tmp_path):
    change(export_with({}) / "vocabulary.json", {str(tmp_path / "ran").replace(".", ""): ["a"]})
    with pytest.raises(SetupError, match="a namespace is a path"):
        as_run_folder("export", tmp_path / "scratch")


def own(indexer, modules):
    return {
        "text.token_indexers.term_frequency": indexer,
        "own": {"modules": modules, "features": ["term_frequency"]},
    }


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"own.modules": ["theirs"]}, "--include-package theirs "),
        ({"text.token_indexers.a": {"type": "os.mkdir", "path": "ran"}}, "unknown type"),
        ({"own.modules": ["export.inside"]}, "--include-package export.inside "),
        (own({"type": "os.mkdir", "path": "ran"}, ["os"]), "--include-package os "),
        (own({"type": "shuffled", "indexer": "theirs.Zeros"}, ["qafeatures"]), "theirs"),
        ({"text.token_indexers.a": {"type": "function", "function": "os:mkdir"}}, "package os "),
        ({"text.token_indexers.a": {"type": "gazetteer", "entries_file": "theirs.py"}}, "its copy"),
    ],
)
def test_an_export_is_refused_before_anything_is_imported(changes, message):
    (export_with(changes) / "inside.py").write_text(THEIRS)
    assert message in refusal("export")


def test_an_export_runs_a_named_package_but_cannot_name_it_itself(monkeypatch):
    folder = export_with(own({"type": "theirs.Zeros"}, ["theirs"])).resolve()
    shutil.move("theirs.py", folder)
    (folder / ".allennlp_plugins").write_text("theirs\n")
    monkeypatch.chdir(folder)
    assert "--include-package theirs" in refusal(".")
    assert qafeatures.load(".", include_package="theirs")("Who?", "Ann rowed.")["score"] > 0


MARKING = "open('ran', 'w').close()\ndef f(text): return [{}] * len(text)\n"
FUNCTION = {"type": "function", "function": "ideas:f"}


def name_at_home(module):
    Path("home/.allennlp").mkdir(parents=True)
    Path("home/.allennlp/plugins").write_text(module)


def made_elsewhere(make, module="ideas"):
    """A model with a copy of a function, as another user's training leaves it."""
    keys = {"function": f"{module}:f"}
    place = FEATURE if make is run_with else "text.token_indexers.term_frequency"
    model = make({place: FUNCTION | keys})
    (file := Path("there", f"{module}.py")).parent.mkdir()
    file.write_text(MARKING.format(1))
    code = UserCode(file.parent.absolute())
    code._add_source(module, file.absolute())
    kept_code.keep_code(code, f"{module}:f []", model)
    for left in "there", "home":
        shutil.rmtree(left)
    return model


@pytest.mark.parametrize("make", [run_with, export_with])
@pytest.mark.parametrize("has_copy", [True, False])
def test_a_downloaded_folders_plugin_file_runs_nothing(make, has_copy):
    place = FEATURE if make is run_with else "text.token_indexers.term_frequency"
    model = made_elsewhere(make) if has_copy else make({place: FUNCTION})
    Path("ideas.py").write_text(MARKING.format(1))
    Path(".allennlp_plugins").write_text("theirs\nideas\n")
    assert "--include-package ideas " in refusal(model)


def test_a_flag_lets_the_copy_run_and_is_not_remembered():
    model = made_elsewhere(export_with)
    assert qafeatures.load(model, include_package="ideas")("Who?", "Ann rowed.")["score"] > 0
    assert "its own copy of the module ideas" in refusal(model)
    kept_code.remember_own(model)  # as `export` and `adapt` do
    assert qafeatures.load(model)


def test_a_home_plugin_means_the_users_own_module_if_they_have_one():
    model = made_elsewhere(export_with)
    name_at_home("ideas")
    Path("ideas.py").write_text("def f(text): return [2] * len(text)")
    assert "differs from the one that this model was trained with" in refusal(model)
    Path("ideas.py").unlink()
    assert qafeatures.load(model)


def test_a_copy_cannot_pass_as_an_installed_package():
    model = made_elsewhere(export_with, "iniconfig")
    assert 'defines no feature "f"' in refusal(model, include_package="iniconfig")


def test_a_file_of_features_lets_a_model_run_that_file():
    model = export_with({"text.token_indexers.term_frequency": FUNCTION})
    keys = set()
    for value in 1, 2:
        Path("ideas.py").write_text(MARKING.format(value))
        files = named_files(make_features("ideas.py"))
        keys.add(reader_key(qafeatures.load(model, include_package=files)))
    assert len(keys) == 2


def test_a_reader_that_was_loaded_before_its_folder_changed_keeps_another_key():
    before = qafeatures.load(export_with({}))
    assert reader_key(before) == reader_key(qafeatures.load("export"))
    change(Path("export/reader.json"), {"no_answer_threshold": 0.1})
    assert reader_key(before) != reader_key(qafeatures.load("export"))


def test_a_command_imports_nothing_from_the_working_folder(tmp_path):
    """Not a namesake of a package that the user names, or of one that a library looks for."""
    (installed := tmp_path / "home" / "code").mkdir(parents=True)
    (installed / "mine.py").write_text(
        "try: import optional\nexcept ImportError: pass\ndef f(text): return text.is_stop"
    )
    name_at_home("mine")
    for name in "mine", "optional", "numpy", "colorsys", "cupy", "theirs":
        Path(f"{name}.py").write_text(MARKING.format(1))
    Path(".allennlp_plugins").write_text("theirs")
    export_with({"text.token_indexers.term_frequency": FUNCTION | {"function": "mine:f"}})
    asking = ["ask", "Who?", "--passage", "Ann rowed.", "--model", "export"]
    subprocess.run(
        [sys.executable, "-m", "qafeatures", *asking, "--include-package", "mine"],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, (ROOT, installed)))},
        check=True,
    )
    assert not Path("ran").exists()


LISTED = """
from allennlp.data import TokenIndexer
from qafeatures.data.indexer import FeatureIndexer

@TokenIndexer.register("listed")
class Listed(FeatureIndexer):
    def values(self, text, vocabulary):
        return [float(word == open("words.txt").read()) for word in text.words]
"""


@pytest.mark.parametrize("file", ["listing.py", "words.txt"])
def test_an_archive_runs_its_copy_of_a_class_that_has_been_edited(file):
    def load():
        import_module("listing")
        try:
            return load_archive(run)
        finally:
            del sys.modules["listing"], Registrable._registry[TokenIndexer]["listed"]

    def values(archive):
        found = []
        for reader in archive.dataset_reader, archive.validation_dataset_reader:
            instance = reader.text_to_instance("Who?", "Ann rowed.")
            instance.index_fields(archive.model.vocab)
            found.append(instance.as_tensor_dict()["passage"]["term_frequency"]["tokens"].tolist())
        return found

    Path("listing.py").write_text(LISTED)
    Path("words.txt").write_text("Ann")
    run = run_with({FEATURE: {"type": "listed"}})
    assert values(load()) == 2 * [[1, 0, 0]]
    Path(file).write_text(LISTED.replace("word ==", "word is not") if ".py" in file else "rowed")
    assert values(load()) == 2 * [[1, 0, 0]]
    shutil.rmtree("home")
    with pytest.raises(SetupError, match="differs from the one that this model was trained with"):
        load()


def test_an_export_runs_its_copy_of_a_class():
    keys, exports = {"token_indexers": {"a": {"type": "listed"}}}, []
    Path("listing.py").write_text(LISTED)
    import_module("listing")
    try:
        for word in "Ann", "rowed":
            Path("words.txt").write_text(word)
            exports.append(export_with(own({"type": "listed"}, ["listing"])).rename(word))
            keep_classes(keys, exports[-1])
    finally:
        del sys.modules["listing"], Registrable._registry[TokenIndexer]["listed"]
    for name in "listing.py", "words.txt":
        Path(name).unlink()
    readers = [qafeatures.load(each) for each in exports]
    marks = [each.marks(Example(0, "Ann rowed.", "Who?")) for each in readers]
    assert [each.flags["term_frequency"] for each in marks] == [[0], [1]]
    assert "listed" not in TokenIndexer.list_available()
    shutil.rmtree("home")
    assert "--include-package listing " in refusal(exports[0])
    assert qafeatures.load(exports[0], include_package="listing")


def test_a_pipelines_folder_may_hold_only_a_network():
    spacy.blank("en").to_disk("pipeline")
    assert qafeatures.load(export_with({"text.tokenizer": "pipeline"}))("Who?", "Ann rowed.")
    settings = spacy.util.load_config("pipeline/config.cfg")
    settings["nlp"]["after_creation"] = {"@callbacks": "spacy.copy_from_base_model.v1"}
    settings.to_disk("pipeline/config.cfg")
    assert "--include-package spacy.training.callbacks" in refusal("export")
    Path("pipeline/features.pkl").touch()
    assert "unpickle" in refusal("export")
