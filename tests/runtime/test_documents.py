"""Long texts, files and folders, with the tiny reader. All the text is model-written."""

import gzip
import os
import zipfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import qafeatures
from qafeatures.corpus import Example, ValueSpan
from qafeatures.runtime.documents import folders, formats, passages
from qafeatures.runtime.documents.sources import SkippedFiles

TINY = Path(__file__).parents[2] / "fixtures" / "export-v1" / "reader"
FACT = "The choir sang in Tarn in 1976 and in Holm in 1980. Its leader was Rafe Odum."
WHERE = "Where did the choir sing in 1980?"
OTHER = "The harbour at Vela opened in 1884. Ines Marr built its wall."
FILLER = f"{OTHER} {'It rained on the quay. ' * 12}\n\n"


@pytest.fixture(scope="module")
def reader():
    return qafeatures.load(TINY, threads=1)


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("QAFEATURES_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def folder(tmp_path, cache):
    (tmp_path / "notes" / "inner").mkdir(parents=True)
    (tmp_path / "notes" / "harbour.txt").write_text(OTHER)
    (tmp_path / "notes" / "inner" / "music.md").write_text(FACT)
    return tmp_path / "notes"


def pdf(*pages):
    """With no table of offsets, which PDFium rebuilds."""
    font = "<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>"
    kids = " ".join(f"{3 + 2 * n} 0 R" for n in range(len(pages)))
    parts = ["<</Type/Catalog/Pages 2 0 R>>", f"<</Type/Pages/Kids[{kids}]/Count {len(pages)}>>"]
    for text in pages:
        drawn = f"BT /F 9 Tf 9 50 Td ({text}) Tj ET"
        page = f"/Parent 2 0 R/MediaBox[0 0 900 99]/Resources{font}/Contents {len(parts) + 2} 0 R"
        parts += [f"<</Type/Page{page}>>", f"<</Length {len(drawn)}>>stream\n{drawn}\nendstream"]
    body = "".join(f"{n} 0 obj\n{part}\nendobj\n" for n, part in enumerate(parts, 1))
    return f"%PDF-1.4\n{body}trailer\n<</Root 1 0 R>>\n%%EOF".encode()


def write_word(path, *paragraphs):
    body = "".join(f"<w:p><w:r><w:t>{text}</w:t></w:r></w:p>" for text in paragraphs)
    space = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
    with zipfile.ZipFile(path, "w") as package:
        document = f'<w:document xmlns:w="{space}"><w:body>{body}</w:body></w:document>'
        package.writestr("word/document.xml", document)


PIECES = [
    "word ",
    "End. ",
    "\n",
    "\r\n\r\n",
    "\f",
    "x" * 900,
    "句。" * 200,
    "Some words go on. " * 20,
]


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES), max_size=40).map("".join))
def test_passages_hold_all_the_text_once_and_know_their_place(text):
    found = list(passages.cut(0, text, paged=True))
    assert "".join("".join(each.text for each in found).split()) == "".join(text.split())
    for each in found:
        assert text.startswith(each.text, each.start) and len(each.text) <= passages.LONGEST
        before = text[: each.start]
        assert (each.line, each.page) == (1 + before.count("\n"), 1 + before.count("\f"))


def test_precomputed_features_move_with_an_excerpt():
    spans = (ValueSpan(0, 2, 1), ValueSpan(4, 7, 2), ValueSpan(9, 11, 3))
    example = Example(0, "aa bb cc dd", "Who?", features={"f": spans})
    part = passages.excerpt(example, [(9, "dd"), (3, "bb")])
    assert (part.passage, part.features) == ("dd bb", {"f": ((0, 2, 3), (4, 5, 2))})


def test_a_long_context_is_searched_and_keeps_its_offsets(reader, monkeypatch):
    text = f"😀{FILLER * 20}{FACT} {'They took the train. ' * 12}\n\n{FILLER * 20}"
    read, lengths = reader.engine.network.prepare, []
    prepare = lambda pair: lengths.append(len(pair.passage.text)) or read(pair)  # noqa: E731
    monkeypatch.setattr(reader.engine.network, "prepare", prepare)
    found = reader(WHERE, text, threshold=1)
    assert found["answer"] == text[found["start"] : found["end"]] == "Holm"
    assert found.keys() == reader(WHERE, FACT).keys() and sum(lengths) < len(text) / 5
    assert reader(WHERE, text, threshold=1, top_k=3)[0] == found
    assert reader("Who?", text, threshold=1)["answer"]  # though no word of it can rank a passage
    reader(WHERE, text, whole=True)
    assert lengths[-1] == len(text)


def test_texts_give_one_ranked_list(reader):
    best, *others = reader.search(WHERE, [OTHER, " ", f"Notes\n{FACT}", "It rained."], top_k=4)
    assert (best["answer"], best["source"], best["line"], best["start"]) == ("Holm", 2, 2, 44)
    assert best["sentence"].endswith("in Holm in 1980.") and best["confidence"] is None
    assert len({each["answer"].lower() for each in [best, *others]}) == 4
    assert reader.search(WHERE, FACT, 1)[0].items() >= reader(WHERE, FACT).items()
    assert reader.search(WHERE, [OTHER, FACT], threshold=0) == []


@pytest.mark.parametrize(
    ("sources", "cause"),
    [([], "no text"), ([FACT, 7], "Item 1 .* must be text"), (Path("absent"), "absent is missing")],
)
def test_bad_sources(reader, sources, cause):
    with pytest.raises(ValueError, match=cause):
        reader.search(WHERE, sources)


def test_each_format(reader, tmp_path):
    page = f"<title>x</title><script>var Oslo</script><h1>Notes</h1><p>{FACT}</p>"
    contents = {
        "a.txt": f"\ufeffNotes\r\n\r\n{FACT}".encode(),
        "a.md.gz": gzip.compress(f"# Notes\n\n{FACT}".encode()),
        "a.HTML": page.encode(),
        "a.pdf": pdf(OTHER, FACT),
        "a.pdf.gz": gzip.compress(pdf(OTHER, FACT)),
    }
    for name, content in contents.items():
        (tmp_path / name).write_bytes(content)
    write_word(tmp_path / "a.docx", "Notes", FACT)
    for path in tmp_path.iterdir():
        (best,) = reader.search(WHERE, path, top_k=1, threshold=1)
        assert (best["answer"], best["source"]) == ("Holm", str(path))
        assert (best["line"], best["page"]) == ((None, 2) if "pdf" in path.name else (3, None))


def test_what_cannot_be_read_is_named_each_time_and_the_rest_is_read(reader, folder, monkeypatch):
    monkeypatch.setattr(formats, "MAX_BYTES", 10_000)
    bad = {
        "scan.pdf": (pdf(""), "scan"),
        "cut.pdf": (b"%PDF-1.4 and no more", "damaged"),
        "cut.docx": (b"PK", "damaged"),
        "cut.gz": (gzip.compress(FACT.encode())[:30], "gzip"),
        "bomb.gz": (gzip.compress(b"a" * 20_000), "limit"),
        "old.txt": ("Zoë".encode("cp1252"), "UTF-8"),
        "photo.png": (b"\x89PNG\0", "not UTF-8 text, PDF"),
    }
    for name, (content, _) in bad.items():
        (folder / name).write_bytes(content)
    for _ in range(2):
        with pytest.warns(SkippedFiles, match="scan.pdf: no text") as caught:
            assert reader.search(WHERE, folder)[0]["answer"] == "Holm"
        skipped = {Path(path).name: cause for path, cause in caught[0].message.files.items()}
        assert skipped.keys() == bad.keys()
        assert all(cause in skipped[name] for name, (_, cause) in bad.items())
    with pytest.raises(ValueError, match=r"no text to read.*scan.pdf.*OCR"):
        reader.search(WHERE, folder / "scan.pdf")


def test_a_folders_index_is_kept_and_follows_its_files(reader, folder, cache, monkeypatch):
    opened, music = [], folder / "inner" / "music.md"
    spy = lambda path: opened.append(path.name) or formats.read_passages(path)  # noqa: E731
    monkeypatch.setattr(folders, "read_passages", spy)

    def ask():
        opened.clear()
        best = reader.search(WHERE, folder, threshold=1)[0]
        return best["answer"], Path(best["source"]).name, opened

    (folder / ".secret").write_text(FACT.replace("Holm", "Oslo"))
    assert ask() == ("Holm", "music.md", ["harbour.txt", "music.md"])
    assert ask() == ("Holm", "music.md", [])
    music.write_text(FACT.replace("Holm", "Tarn"))
    assert ask()[1:] == ("music.md", ["music.md"])
    assert "in Tarn in 1980" in reader.search(WHERE, folder, threshold=1)[0]["sentence"]
    music.unlink()
    assert ask()[1:] == ("harbour.txt", [])
    (kept,) = cache.rglob("*.sqlite")
    assert b"Rafe Odum" not in kept.read_bytes()
    kept.write_bytes(b"damaged" * 999)
    assert ask()[1:] == ("harbour.txt", ["harbour.txt"])
    assert ask()[1:] == ("harbour.txt", [])


@pytest.mark.skipif(os.name != "posix", reason="uses permission bits")
def test_the_index_is_kept_only_where_no_other_account_can_read_it(reader, folder, cache):
    reader.search(WHERE, folder)
    (kept,) = cache.rglob("*.sqlite")
    assert (kept.stat().st_mode & 0o777, kept.parent.stat().st_mode & 0o777) == (0o600, 0o700)
    kept.unlink()
    kept.parent.chmod(0o777)
    assert reader.search(WHERE, folder)[0]["answer"] == "Holm"
    assert not kept.exists()
