import json
from itertools import compress

import pytest
from allennlp.models import load_archive

from qafeatures.data.built_in import GazetteerIndexer
from qafeatures.errors import SetupError
from qafeatures.text.annotated import AnnotatedText
from qafeatures.text.tokenizer import tokenize
from tests.tiny import ROOT, train

TEXT = (
    "From Harrow\nBeck and over Harrow to TROMSØ, St. Ann's, Besançon and Lund, Skåne by Beckham."
)
MARKED = "Harrow Beck TROMSØ St. Ann 's Besançon Lund , Skåne"
ENTRIES = ["Harrow Beck", "Tromsø", "St. Ann's", "Besançon", "Lund, Skåne", "Andover", "Beck"]
QUOTED = [f'"{entry}"' if "," in entry else entry for entry in ENTRIES]


def marked(indexer):
    text = AnnotatedText.from_offsets(TEXT, tokenize(TEXT))
    return " ".join(compress(text.words, indexer.values(text, None)))


def gazetteer(tmp_path, content, **options):
    path = tmp_path / "places.txt"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return GazetteerIndexer(str(path), **options)


@pytest.mark.parametrize(
    "content",
    [
        "\n".join(ENTRIES),
        "\ufeff" + "\r\n".join(QUOTED) + "\r\n",
        "\r".join(ENTRIES),
        "".join(f"  {entry.replace(' ', chr(0xA0))} \t\n\n" for entry in ENTRIES),
        "".join(f"{entry},,\n" for entry in QUOTED),
        "".join(f"{entry};\n" for entry in ENTRIES),
        '"Unclosed\n' + "\n".join(ENTRIES).replace("'", "’").replace("ç", "c\u0327"),
    ],
)
def test_a_list_is_read_however_it_was_saved(content, tmp_path):
    assert marked(gazetteer(tmp_path, content)) == MARKED


def test_case_can_count(tmp_path):
    assert marked(gazetteer(tmp_path, "Tromsø\nLund\n", cased=True)) == "Lund"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("Lund,town\nBeck,\n", "several columns"),
        ("Lund\ttown\nBeck\n", "several columns"),
        ("Lund; Beck; Andover", "several columns"),
        ("Tromsø".encode("cp1252"), "not UTF-8"),
        ("\n \n", "empty"),
        (",,\n,,\n", "no entries"),
    ],
)
def test_a_doubtful_list_is_refused(content, cause, tmp_path):
    with pytest.raises(SetupError, match=cause):
        gazetteer(tmp_path, content)


def test_an_archive_needs_the_file_no_more(tmp_path):
    path = tmp_path / "places.txt"
    path.write_text("\n".join(ENTRIES), encoding="utf-8")
    feature = f"features.shuffled(features.gazetteer('place', {json.dumps(str(path))}))"
    run = train("bidaf/baseline", tmp_path / "run", plus=feature)
    path.unlink()
    reader = load_archive(run / "model.tar.gz").validation_dataset_reader
    assert marked(reader.token_indexers["place"].indexer) == MARKED
    with pytest.raises(SetupError, match="is missing"):
        GazetteerIndexer(str(path))


def test_the_first_stored_format_opens():
    run = str(ROOT / "fixtures" / "gazetteer-v1")
    assert marked(GazetteerIndexer("lost/places.txt", False, run)) == "Harrow Beck TROMSØ"
