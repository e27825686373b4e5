"""An export's compact copy of a spaCy pipeline's vectors."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import spacy

import qafeatures
from qafeatures.commands import main
from qafeatures.errors import SetupError
from qafeatures.runtime import compact_vectors
from qafeatures.runtime.compact_vectors import CompactVectors, add_compact_vectors
from qafeatures.runtime.manifest import COMPACT_VECTORS, LinkedVectors, read_manifest
from qafeatures.text.pipelines import NO_ROW, PipelineVectors

FIXTURES = Path(__file__).parents[2] / "fixtures"


def test_common_words_nearly_keep_their_vectors(tmp_path, monkeypatch):
    pipeline, random = spacy.blank("en"), np.random.default_rng(0)
    words = ["five", "Five", "ID", "zero", *(f"word{n}" for n in range(3000))]
    table = random.normal(size=(len(words), 21)).astype("f")
    rows = dict(zip(words, random.permutation(len(words)).tolist(), strict=True))  # as in spaCy's
    table[rows["zero"]] = 0
    pipeline.vocab.vectors = spacy.vectors.Vectors(data=table)
    for word, row in (rows | {"Word1": rows["word1"]}).items():
        pipeline.vocab.vectors.add(pipeline.vocab.strings.add(word), row=row)
    pipeline.to_disk(source := tmp_path / "pipeline")
    link = LinkedVectors(pipeline=str(source), sha256="")
    read_manifest(FIXTURES / "export-v1" / "reader").write(tmp_path, vectors=link)
    monkeypatch.setattr(compact_vectors, "MOST_ROWS", 2500)
    add_compact_vectors(tmp_path)

    whole, compact = PipelineVectors(str(source)), CompactVectors(tmp_path / COMPACT_VECTORS)
    asked = [*words[:2500], "FIVE", "id", "Word1", "WORD2"]
    found, expected = (each.table[each.find(asked)] for each in (compact, whole))
    assert np.square(found - expected).sum() < 0.02 * np.square(expected).sum()
    assert compact.find(asked).min() == 0
    assert compact.find([words[-1], "absent"]).tolist() == [NO_ROW, NO_ROW]
    assert compact.table[compact.find([])].shape == (0, 21)
    assert read_manifest(tmp_path).vectors.compact


def test_a_reader_with_a_table_of_its_own_is_refused(tmp_path, capsys):
    source = FIXTURES / "export-v1" / "reader"
    assert main(["export", str(source), "--compact-vectors", f"-o{tmp_path / 'reader'}"])
    assert "links to none" in capsys.readouterr().err


@pytest.mark.parametrize("kept", [0, 500])
def test_a_file_that_was_cut_short_is_named(kept, tmp_path):
    path = shutil.copytree(FIXTURES / "export-v2" / "reader", tmp_path / "reader") / COMPACT_VECTORS
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(SetupError, match=f"{COMPACT_VECTORS} is missing or damaged"):
        qafeatures.load(path.parent)
