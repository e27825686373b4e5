import gzip
import shutil
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import spacy
import torch
from allennlp.data import Vocabulary
from allennlp.models import load_archive

from qafeatures.errors import SetupError
from qafeatures.files import cache_directory
from qafeatures.models import vector_files
from qafeatures.models.vector_files import _text_blocks as text_blocks
from qafeatures.models.vector_files import private_bytes, read_vectors, shared_bytes, vector_width
from qafeatures.models.word_vectors import WordVectors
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
        (b"0 2\n", "holds no word vectors"),
        (b"1 2 3\na .1 .2 .3\nb 1e-3 2 3\nc -1 2 3\n", "width of 2, but most lines hold more"),
        (b"3 1\na 1 2\nb 1 2\nc 1 2\n", "width of 1, but most lines hold more"),
    ],
)
def test_a_bad_file_names_its_fault(tmp_path, content, message):
    (tmp_path / "v.txt").write_bytes(content)
    with pytest.raises(SetupError, match=message):
        read_vectors(str(tmp_path / "v.txt"))


@pytest.mark.parametrize("header", [" 0 1 2", "word 0 1 2"])
@pytest.mark.parametrize(("gap", "end"), [(" ", "\n"), ("\t", "\r\n")])
def test_a_row_of_column_numbers_is_a_header(tmp_path, header, gap, end):
    text = f"{header}\nword .5 1 2\nowl 3 4 5\n".replace(" ", gap).replace("\n", end)
    (tmp_path / "v.txt").write_bytes(text.encode())
    assert vector_width(str(tmp_path / "v.txt")) == 3
    assert as_dict(read_vectors(str(tmp_path / "v.txt"))) == {"word": [0.5, 1, 2], "owl": [3, 4, 5]}


def test_coverage_is_reported_and_almost_none_is_refused(tmp_path, capsys):
    vocab = Vocabulary({"tokens": {"The": 60, "owl": 39, "heron": 1, ",": 500}})
    (tmp_path / "good.txt").write_text("the 1 2\nheron 3 4\n")
    (tmp_path / "bad.txt").write_text("en/the 1 2\nheron 3 4\n, 5 6\n")
    with pytest.raises(SetupError, match=r"Only 1 of the 3 .*1\.0%.*first keys are 'en/the'"):
        WordVectors(vocab, str(tmp_path / "bad.txt"))
    WordVectors(vocab, str(tmp_path / "good.txt"))
    assert "2 of the 3 distinct training words have a vector (61.0%" in capsys.readouterr().err


@pytest.mark.parametrize("suffix", ["npy", "npz"])
@pytest.mark.parametrize("damage", [lambda b: b[:100], lambda b: b[:-30] + bytes(30)])
def test_a_damaged_or_outdated_cached_copy_is_not_used(tmp_path, monkeypatch, suffix, damage):
    monkeypatch.setenv("QAFEATURES_CACHE", str(tmp_path / "cache"))
    path = tmp_path / "v.txt"
    path.write_text("a 1 2\n")
    read_vectors(str(path))
    (cached,) = cache_directory().glob(f"*.{suffix}")
    cached.write_bytes(damage(cached.read_bytes()))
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


def embedder(run, source=VECTORS, **keys):
    vocab = Vocabulary({"tokens": {"the": 2, "choir": 1, "xylo": 1}})
    return WordVectors(vocab, source and str(source), serialization_dir=str(run), **keys)


def matrix(run):
    return run / "assets" / "vectors-tokens.npy"


def test_runs_that_start_together_parse_once(tmp_path, monkeypatch):
    parsed = []

    def slowly(path, rows):
        parsed.append(path)
        time.sleep(0.1)
        return text_blocks(path, rows)

    monkeypatch.setattr(vector_files, "_text_blocks", slowly)
    with ThreadPoolExecutor(3) as pool:
        first, *others = pool.map(read_vectors, [shutil.copy(VECTORS, tmp_path)] * 3)
    assert len(parsed) == 1
    assert [as_dict(each) for each in others] == [as_dict(first)] * 2


def test_runs_link_one_file_and_map_it(tmp_path):
    embedder(tmp_path / "a")
    embedder(tmp_path / "b")
    assert matrix(tmp_path / "a").samefile(read_vectors(str(VECTORS)).table.filename)
    assert matrix(tmp_path / "b").samefile(matrix(tmp_path / "a"))
    loaded = embedder(tmp_path / "b", source=None)
    if Path("/proc/self/maps").exists():
        (mapping,) = [m for m in Path("/proc/self/maps").read_text().splitlines() if "/b/" in m]
        start, end = (int(address, 16) for address in mapping.split()[0].split("-"))
        assert start <= loaded._table.data_ptr() < end


def test_neighbours_share_a_copy_without_the_cache_and_only_if_it_is_equal(tmp_path, monkeypatch):
    expected = embedder(tmp_path / "cached" / "run")(torch.arange(20))
    (tmp_path / "file").touch()
    monkeypatch.setenv("QAFEATURES_CACHE", str(tmp_path / "file" / "cache"))
    (tmp_path / "other.txt").write_text(VECTORS.read_text().replace("-", ""))
    embedder(tmp_path / "other", tmp_path / "other.txt")
    for run in "ab":
        assert torch.equal(embedder(tmp_path / run)(torch.arange(20)), expected)
    assert matrix(tmp_path / "a").samefile(matrix(tmp_path / "b"))


def test_max_words_saves_only_the_rows_that_it_keeps(tmp_path):
    small, whole = embedder(tmp_path / "small", max_words=2), embedder(tmp_path / "whole")
    assert len(np.load(matrix(tmp_path / "small"))) == 3
    assert torch.equal(small(torch.arange(6)), whole(torch.arange(6)))


def test_a_damaged_table_in_a_run_is_refused(tmp_path):
    embedder(tmp_path, max_words=2)
    matrix(tmp_path).write_bytes(matrix(tmp_path).read_bytes()[:-1])
    with pytest.raises(SetupError, match="vectors are damaged"):
        embedder(tmp_path, source=None)


@pytest.mark.parametrize("suffix", ["txt", "gz"])
def test_memory_is_estimated_from_the_start_of_a_file(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr(vector_files, "_SAMPLE_CHARACTERS", 600_000)
    values = np.random.default_rng(0).integers(1000, 9999, (20_000, 20)).astype(str).tolist()
    text = "".join(f"w{n:05} {' '.join(row)}\n" for n, row in enumerate(values)).encode()
    path = tmp_path / f"v.{suffix}"
    path.write_bytes(gzip.compress(text, 1) if suffix == "gz" else text)
    assert shared_bytes(str(path)) == pytest.approx(20_000 * 20 * 2, rel=0.35)
    assert private_bytes(str(path)) / private_bytes(str(VECTORS)) == pytest.approx(714, rel=0.35)
