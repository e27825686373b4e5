import os
import pickle
from fractions import Fraction

import nltk
import pytest
from nltk.tag import PerceptronTagger

from qafeatures.errors import UserError
from qafeatures.install import nltk_data

TAGGER = ({"i suffix ran": {"VBD": 1.0}}, {"Ann": "NNP"}, {"NNP", "VBD", "XX"})


@pytest.fixture(params=[0o022, 0o002])
def target(tmp_path, monkeypatch, request):
    monkeypatch.setattr(nltk.data, "path", [str(tmp_path / "nltk_data")])
    umask = os.umask(request.param)
    yield tmp_path / "nltk_data"
    os.umask(umask)


def write_package(folder, tagger):
    (folder / "corpora" / "wordnet").mkdir(parents=True)
    (folder / "corpora" / "wordnet" / "verb.exc").write_text("ran run\n")
    (folder / "averaged_perceptron_tagger.pickle").write_bytes(pickle.dumps(tagger, protocol=2))
    return folder


def test_nltk_tags_with_the_converted_pickle(tmp_path, target):
    package = write_package(tmp_path / "package", TAGGER)
    assert not nltk_data.has_tagger_and_wordnet()
    nltk_data.install_unpacked(package, target)
    nltk_data.install_unpacked(package, target)
    assert nltk_data.has_tagger_and_wordnet()
    assert PerceptronTagger().tag(["Ann", "ran"]) == [("Ann", "NNP"), ("ran", "VBD")]
    assert {path.name for path in target.iterdir()} == {"taggers", "corpora"}


def test_a_pickle_of_more_than_plain_data_installs_nothing(tmp_path, target):
    with pytest.raises(UserError, match=r"fractions\.Fraction"):
        nltk_data.install_unpacked(write_package(tmp_path / "package", Fraction(1, 2)), target)
    assert list(target.iterdir()) == []


def test_the_punkt_folder_is_the_one_that_allennlp_models_looks_for(tmp_path, target, monkeypatch):
    monkeypatch.setattr(nltk_data, "data_folder", lambda: target)
    assert not nltk_data.has_punkt_folder()
    nltk_data.make_punkt_folder()
    assert nltk_data.has_punkt_folder()
    assert nltk.data.find("tokenizers/punkt").path == str(target / "tokenizers" / "punkt")
