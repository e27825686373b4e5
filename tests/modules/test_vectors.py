import gzip
import shutil
import zipfile

import numpy as np
import pytest
import spacy
import torch
from allennlp.models import load_archive

from qafeatures.errors import SetupError
from qafeatures.locations import cache_directory
from qafeatures.modules.vector_files import read_vectors, vector_width
from tests.tiny import PRETRAINED, VECTORS, Built, train

GLOVE = "cat 1 2\nat a time 3 4\n\u00a0 5 6\n7 7 8\ncat 9 9\n"
EXPECTED = {"cat": [1, 2], "at a time": [3, 4], "\u00a0": [5, 6], "7": [7, 8]}


def as_dict(vectors):
    return {word: vectors.table[row].tolist() for word, row in vectors.rows.items()}


@pytest.mark.parametrize(
    "text",
    [
        GLOVE,
        "5 2\n" + GLOVE.replace("\n", " \n"),
        "\ufeff" + GLOVE.replace("\n", "\r\n") + "\r\n",
        GLOVE.replace(" ", "\t"),
        "\n" + GLOVE.replace("cat ", "cat   "),
    ],
)
@pytest.mark.parametrize("suffix", ["txt", "gz", "zip"])
def test_text_layouts(tmp_path, text, suffix):
    path = tmp_path / f"vectors.{suffix}"
    if suffix == "zip":
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("inner.vec", text)
    else:
        path.write_bytes(gzip.compress(text.encode()) if suffix == "gz" else text.encode())
    assert vector_width(str(path)) == 2
    assert as_dict(read_vectors(str(path))) == EXPECTED


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"a 1 2\nb 1\n", "line 2 is not a word and 2 numbers"),
        (b"a 1 2\nb 1 x\n", "line 2"),
        (b"a 1 nan\n", "line 1"),
        (b"a 1 1e9\n", "line 1"),
        (b"3 2\na 1 2\n", "promises 3"),
        (b"1 2\na \x80\xff\x00", "not UTF-8"),
        (b"", "first line"),
    ],
)
def test_a_bad_file_names_its_fault(tmp_path, content, message):
    (tmp_path / "v.txt").write_bytes(content)
    with pytest.raises(SetupError, match=message):
        read_vectors(str(tmp_path / "v.txt"))


def test_a_damaged_or_outdated_cached_copy_is_not_used(tmp_path, monkeypatch):
    monkeypatch.setenv("QAFEATURES_CACHE", str(tmp_path / "cache"))
    path = tmp_path / "v.txt"
    path.write_text("a 1 2\n")
    read_vectors(str(path))
    (cached,) = cache_directory().iterdir()
    cached.write_bytes(cached.read_bytes()[:100])
    assert as_dict(read_vectors(str(path))) == {"a": [1, 2]}
    path.write_text("a 1 2 3\n")
    assert as_dict(read_vectors(str(path))) == {"a": [1, 2, 3]}


def test_from_a_spacy_pipeline(tmp_path):
    pipeline = spacy.blank("en")
    pipeline.vocab.set_vector("cat", np.array([1, 2, 3], "f"))
    pipeline.to_disk(tmp_path / "pipeline")
    assert vector_width(f"spacy:{tmp_path / 'pipeline'}") == 3
    assert as_dict(read_vectors(f"spacy:{tmp_path / 'pipeline'}")) == {"cat": [1, 2, 3]}
    with pytest.raises(SetupError, match="holds no word vectors"):
        vector_width("spacy:en_core_web_sm")
    with pytest.raises(SetupError, match="spacy download xx_absent"):
        read_vectors("spacy:xx_absent")


def test_the_archive_alone_gives_unseen_words_their_vectors(tmp_path):
    source = shutil.copy(VECTORS, tmp_path)
    run = train("bidaf/exact_match", tmp_path / "run", {PRETRAINED: source})
    shutil.move(run / "model.tar.gz", tmp_path)
    shutil.rmtree(run)
    (tmp_path / VECTORS.name).unlink()

    archive = load_archive(tmp_path / "model.tar.gz")
    instance = archive.dataset_reader.text_to_instance("Xylo?", "zebra ZEBRA quartz nasa The Xylo")
    instance.index_fields(archive.model.vocab)
    passage = instance.as_tensor_dict()["passage"]
    table = as_dict(read_vectors(str(VECTORS)))
    expected = [table[word] for word in ("zebra", "zebra", "Quartz", "NASA", "the")] + [[0] * 8]
    assert archive.model.embedder.words(passage["tokens"]["tokens"]).tolist() == expected
    assert passage["exact_match"]["tokens"].tolist() == [0, 0, 0, 0, 0, 1]
    assert not any("words" in name for name in archive.model.state_dict())


def test_max_words_keeps_the_first_rows_and_the_training_words():
    built = Built("bidaf/baseline", {PRETRAINED.replace("pretrained_file", "max_words"): 2})
    ids = torch.tensor(built.values("tokens", "the choir zebra", "Who?"))
    assert built.model.embedder.words(ids).any(dim=1).tolist() == [True, True, False]
