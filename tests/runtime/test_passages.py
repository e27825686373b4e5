"""Files in each format, and their passages. All the text is model-written."""

import gzip
import unicodedata
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import qafeatures
from qafeatures.corpus import Example, ValueSpan
from qafeatures.runtime.documents import passages
from qafeatures.runtime.extraction.document import Document, Unreadable
from tests.runtime.extraction.making import paragraph, pdf, read, shown, word

TINY = Path(__file__).parents[2] / "fixtures" / "export-v1" / "reader"
FACT = "The choir sang in Tarn in 1976 and in Holm in 1980. Its leader was Rafe Odum."
PIECES = ["word ", "End. ", "\n", "\r\n\r\n", "x" * 900, "句。" * 200, "Zoë goes on. " * 30]
texts = st.lists(st.sampled_from(PIECES), max_size=40).map("".join)
quick = settings(derandomize=True, max_examples=60, deadline=None, database=None)


@quick
@given(texts, st.lists(st.integers(0, 9000), max_size=9).map(sorted))
def test_passages_hold_all_the_text_once_and_know_their_place(text, breaks):
    found = list(passages.cut(0, text))
    assert "".join("".join(each.text for each in found).split()) == "".join(text.split())
    paged = passages.cut(0, Document(text, "page", tuple(breaks)))
    for by_line, by_page in zip(found, paged, strict=True):
        assert (
            text.startswith(by_line.text, by_line.start) and len(by_line.text) <= passages.LONGEST
        )
        for offset in (0, len(by_line.text) - 1):
            at = by_line.start + offset
            assert by_line.place(offset)["line"] == 1 + text.count("\n", 0, at)
            page = 1 + sum(each <= at for each in breaks)
            assert by_page.place(offset) == {"line": None, "page": page, "paragraph": None}


@quick
@given(texts)
def test_decomposed_accents_do_not_move_the_cuts(text):
    decomposed = passages.cut(0, unicodedata.normalize("NFD", text))
    composed = [unicodedata.normalize("NFC", each.text) for each in decomposed]
    assert composed == [each.text for each in passages.cut(0, text)]


def test_precomputed_features_move_with_an_excerpt():
    spans = (ValueSpan(0, 2, 1), ValueSpan(4, 7, 2), ValueSpan(9, 11, 3))
    example = Example(0, "aa bb cc dd", "Who?", features={"f": spans})
    part = passages.excerpt(example, [(9, "dd"), (3, "bb")])
    assert (part.passage, part.features) == ("dd bb", {"f": ((0, 2, 3), (4, 5, 2))})


def test_each_format_gives_a_place_that_can_be_found(tmp_path):
    reader, two_pages = qafeatures.load(TINY, threads=1), pdf(shown("Notes."), shown(FACT))
    files = {
        "a.txt": (f"\ufeffNotes\r\n\r\n{FACT}".encode(), "line", 3),
        "wide.txt": (f"Notes\r\n\r\n{FACT}".encode("utf-16"), "line", 3),
        "a.md.gz": (gzip.compress(f"# Notes\n\n{FACT}".encode()), "line", 3),
        "a.HTML": (f"<h1>Notes</h1><p>{FACT}</p>".encode(), "paragraph", 2),
        "a.docx": (word(paragraph("Notes"), paragraph(FACT)), "paragraph", 2),
        "a.rtf": (rf"{{\rtf1 Notes\par {FACT}}}".encode(), "paragraph", 2),
        "a.pdf": (two_pages, "page", 2),
        "no-suffix.gz": (gzip.compress(two_pages), "page", 2),
    }
    for name, (content, unit, number) in files.items():
        (tmp_path / name).write_bytes(content)
        (best,) = reader.search("Where did the choir sing in 1980?", tmp_path / name, 1, 1)
        places = {key: best[key] for key in ("line", "page", "paragraph") if best[key]}
        assert (best["answer"], places) == ("Holm", {unit: number}), name


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("cut.pdf", b"%PDF-1.4 and no more", "damaged"),
        ("other.pdf", word(paragraph(FACT)), "damaged"),
        ("cut.docx", b"PK", "damaged"),
        ("cut.gz", gzip.compress(FACT.encode())[:30], "gzip"),
        ("old.txt", "Zoë".encode("cp1252"), "save it as UTF-8"),
        ("photo.png", b"\x89PNG\0", "not UTF-8 text, PDF"),
        ("blank.html", b"<script>show()</script>", "without a script"),
        ("blank.txt", b" ", "empty"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_gives_no_text_says_why(name, content, cause):
    with pytest.raises(Unreadable, match=cause):
        read(name, content)
