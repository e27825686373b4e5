"""Long texts, files and stored, with the tiny reader. All the text is model-written."""

import gzip
import os
import random
import shutil
import sqlite3
import time
import unicodedata
from pathlib import Path

import pytest
from filelock import FileLock

import qafeatures
from qafeatures.errors import SetupError
from qafeatures.runtime.calls import ReaderWarning
from qafeatures.runtime.documents import index, stored
from qafeatures.runtime.documents.search import indexed, with_unread_files
from qafeatures.runtime.extraction import formats
from qafeatures.runtime.extraction.document import Document
from tests.runtime.extraction.making import pdf, shown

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


def test_decomposed_accents_do_not_make_a_text_long(reader):
    text = f"{FACT} {'Zoë sang at the café. ' * 220}"
    decomposed = unicodedata.normalize("NFD", text)
    assert len(text) < 5000 < len(decomposed)
    assert reader(WHERE, decomposed) == reader(WHERE, text)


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


def test_what_cannot_be_read_is_named_each_time_and_the_rest_is_read(reader, folder, monkeypatch):
    monkeypatch.setattr(formats, "MAX_BYTES", 10_000)
    bad = {
        "scan.pdf": (pdf(""), "scan"),
        "cut.pdf": (b"%PDF-1.4 and no more", "damaged"),
        "bomb.gz": (gzip.compress(b"a" * 20_000), "limit"),
        "photo.png": (b"\x89PNG\0", "UTF-8"),
    }
    for name, (content, _) in bad.items():
        (folder / name).write_bytes(content)
    for _ in range(2):
        with pytest.warns(ReaderWarning, match="Skipped .*scan.pdf: no text"):
            assert reader.search(WHERE, folder)[0]["answer"] == "Holm"
    unread = reader.answer_from(WHERE, [folder])["unread"]
    assert unread.keys() == {str(folder / name) for name in bad}
    assert all(cause in unread[str(folder / name)] for name, (_, cause) in bad.items())
    with pytest.raises(ValueError, match=r"no text to read.*scan.pdf.*OCR"):
        reader.search(WHERE, folder / "scan.pdf")


def test_a_file_read_in_part_is_named_on_the_line_from_every_path(reader, folder, monkeypatch):
    partly = Document(FACT, "page", (0, 0), "pages 1-2 have no text")
    monkeypatch.setattr(formats, "read_document", lambda name, file: partly)
    music = folder / "inner" / "music.md"
    for source in (music, music.parent, music.parent):  # the last is answered from the kept index
        line = reader.answer_from(WHERE, [source])
        assert (line["answer"], line["page"], line["unread"]) == (
            "Holm",
            3,
            {str(music): partly.warning},
        )
        assert line["warning"] == f"Could not read all of {music}: pages 1-2 have no text."


def test_a_warning_names_a_few_files_and_the_line_has_them_all():
    held = index.Index()
    held.skipped = {f"{number}.png": f"cause {number % 15}" for number in range(600)}
    line = with_unread_files({"warning": "Not English."}, [held])
    assert line["warning"].startswith("Not English. Skipped 0.png, ")
    assert line["warning"].count(".png") == 100 and line["warning"].endswith("; and 5 more.")
    assert line["unread"] == held.skipped


def test_a_python_without_fts5_gets_a_message(reader, folder, monkeypatch):
    monkeypatch.setattr(index, "_SCHEMA", index._SCHEMA.replace("fts5 ", "absent_module "))
    for source in (FACT, folder):
        with pytest.raises(SetupError, match="needs SQLite's FTS5"):
            reader.search(WHERE, source)
    assert reader(WHERE, FACT)["answer"] == "Holm"


@pytest.fixture
def opened(monkeypatch):
    """The names of the files that folders' indexes have read."""
    names, read_file = [], formats.read_file
    monkeypatch.setattr(formats, "read_file", lambda x: names.append(x.name) or read_file(x))
    return names


def found_in(folder, question=WHERE):
    with indexed([folder]) as indexes:
        return index.best_hits(question, indexes)


def stored_bytes(cache):
    return b"".join(path.read_bytes() for path in cache.rglob("*") if path.is_file()).lower()


def test_a_folders_index_is_kept_and_follows_its_files(reader, folder, opened):
    music = folder / "inner" / "music.md"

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


def test_a_files_text_is_kept_until_the_file_changes_or_goes(folder, cache, opened):
    def kept_texts():
        return b"".join(gzip.decompress(path.read_bytes()) for path in cache.rglob("*.gz"))

    file = folder / "music.pdf"
    file.write_bytes(pdf("", shown(FACT)))
    assert found_in(file) == found_in(file) and opened == ["music.pdf"]
    (kept,) = cache.rglob("*.gz")
    kept.write_bytes(kept.read_bytes()[:-9])
    assert found_in(file)[0].passage.text == FACT and b"Odum" in kept_texts()
    file.write_bytes(pdf(shown(OTHER)))
    assert found_in(file)[0].passage.text == OTHER and b"Odum" not in kept_texts()
    file.unlink()
    found_in(folder / "harbour.txt")
    assert stored_bytes(cache) == b""


def test_a_kept_index_gives_the_passages_that_the_file_itself_gives(folder, monkeypatch):
    document = Document(f"Zoë 😀 {FILLER * 9}{FACT}", "paragraph", (400, 900, 2000))
    monkeypatch.setattr(formats, "read_document", lambda name, file: document)
    music = folder / "inner" / "music.md"
    assert found_in(music) == found_in(music.parent) == found_in(music.parent)


def test_a_folders_cached_terms_are_the_plain_ones(folder, monkeypatch):
    monkeypatch.setattr(stored, "_MOST_CACHED_WORDS", 5)
    text = f"Zoë's 句。 {FACT} {FILLER}"
    with stored.folder_index(folder) as held:
        assert held._terms(text).split() == index.terms(text)


def test_no_word_of_a_deleted_or_changed_file_stays(folder, cache):
    """FTS5 stores a term as its difference from the one before, so only its end is looked for."""
    rng, words = random.Random(0), {}

    def write(name):
        words[name] = ["".join(rng.choices("bcdfghjkmpqvwxz", k=14)) for _ in range(150)]
        (folder / f"{name}.txt").write_text(f"{FILLER}{' '.join(words[name])}")

    names = [f"xylo{number}phon" for number in range(30)]
    for name in names:
        write(name)
    found_in(folder)
    while names:
        deleted, changed = names.pop(rng.randrange(len(names))), names.pop()
        gone = [word[6:].encode() for word in words[deleted] + words[changed]] + [deleted.encode()]
        held = stored_bytes(cache)
        assert all(word in held for word in gone)
        (folder / f"{deleted}.txt").unlink()
        write(changed)
        found_in(folder)
        held = stored_bytes(cache)
        assert [word for word in gone if word in held] == []


def test_an_interrupted_update_keeps_its_work_and_still_erases(folder, cache, opened, monkeypatch):
    found_in(folder)
    (folder / "harbour.txt").unlink()
    for name in ("j.txt", "k.txt"):
        (folder / name).write_text("It rained.")
    monkeypatch.setattr(stored, "_FILES_PER_COMMIT", 1)
    read_file = formats.read_file

    def interrupt(path):
        if path.name == "k.txt":
            raise KeyboardInterrupt
        return read_file(path)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(formats, "read_file", interrupt)
        found_in(folder)
    opened.clear()
    found_in(folder)
    assert opened == ["k.txt"] and b"marr" not in stored_bytes(cache)


def test_a_deleted_folders_index_goes_with_the_next_question_on_any_file(folder, cache):
    found_in(folder / "inner")
    (kept,) = cache.rglob("*.sqlite")
    shutil.rmtree(folder / "inner")
    with FileLock(kept.with_suffix(".lock")):  # another process is still using it
        found_in(folder / "harbour.txt")
    assert b"odum" in stored_bytes(cache)
    found_in(folder / "harbour.txt")
    assert stored_bytes(cache) == b""


def test_unused_and_unlabelled_indexes_are_deleted(folder, cache):
    found_in(folder / "inner")
    (label,) = cache.rglob("*.json")
    label.with_name("earlier-release.sqlite").write_text("Ines Marr")
    found_in(folder / "harbour.txt")
    assert b"odum" in stored_bytes(cache) and b"marr" not in stored_bytes(cache)
    long_ago = time.time() - (stored.UNUSED_DAYS + 1) * 24 * 3600
    os.utime(label, (long_ago, long_ago))
    found_in(folder / "harbour.txt")
    assert stored_bytes(cache) == b""


def test_an_index_made_by_other_code_is_not_reused(folder, opened, monkeypatch):
    found_in(folder)
    monkeypatch.setattr(stored, "_code_version", lambda: "newer")
    found_in(folder)
    assert opened == ["harbour.txt", "music.md"] * 2


def test_the_codes_version_covers_the_extraction():
    package = Path(qafeatures.__file__).parent
    assert all(any(package.glob(pattern)) for pattern in stored._CODE)


@pytest.mark.parametrize("while_open", [False, True])
@pytest.mark.parametrize("filling", [b"\0", b"\xa5"])
def test_an_index_with_any_page_damaged_is_rebuilt(folder, cache, filling, while_open):
    for number in range(4):
        (folder / f"{number}.txt").write_text(f"{FILLER * 9}The choir had {number} songs.")
    expected = found_in(folder)
    (kept,) = cache.rglob("*.sqlite")

    page_size = int.from_bytes(kept.read_bytes()[16:18])

    def damage(offset):
        with kept.open("r+b") as file:
            file.seek(offset)
            file.write(filling * page_size)

    for offset in range(0, kept.stat().st_size, page_size):
        if while_open:
            with stored.folder_index(folder) as held:
                damage(offset)
                held._database.execute("PRAGMA shrink_memory")
                assert index.best_hits(WHERE, [held]) == expected
        else:
            damage(offset)
        assert found_in(folder) == expected


def test_damage_inside_a_passage_is_never_shown(folder, cache):
    expected = found_in(folder)
    (kept,) = cache.rglob("*.sqlite")
    with stored.folder_index(folder) as held:
        kept.write_bytes(kept.read_bytes().replace(b"1980.", b"1999."))
        held._database.execute("PRAGMA shrink_memory")
        assert index.best_hits(WHERE, [held]) == expected


def test_damage_that_leaves_the_files_times_alone_is_found(folder, cache, monkeypatch):
    monkeypatch.setattr(stored, "_stamp", lambda info: str(info.st_size))
    expected = found_in(folder)
    (kept,) = cache.rglob("*.sqlite")
    for sound, damaged in [(b"TABLE files", b"TABLE fi\xebes"), (b"fts5 ", b"fts9 ")]:
        assert sound in kept.read_bytes()
        kept.write_bytes(kept.read_bytes().replace(sound, damaged))
        assert found_in(folder) == expected


def test_a_full_disk_leaves_the_index_in_memory(folder, monkeypatch):
    connect = sqlite3.connect

    def connect_to_a_full_disk(location, **options):
        database = connect(location, **options)
        if location != ":memory:":
            database.execute("PRAGMA max_page_count = 2")
        return database

    monkeypatch.setattr(sqlite3, "connect", connect_to_a_full_disk)
    assert found_in(folder)[0].passage.text == FACT


@pytest.mark.skipif(os.name != "posix", reason="uses permission bits")
def test_the_index_is_kept_only_where_no_other_account_can_read_it(reader, folder, cache):
    reader.search(WHERE, folder)
    (kept,) = cache.rglob("*.sqlite")
    assert (kept.stat().st_mode & 0o777, kept.parent.stat().st_mode & 0o777) == (0o600, 0o700)
    kept.unlink()
    kept.parent.chmod(0o777)
    assert reader.search(WHERE, folder)[0]["answer"] == "Holm"
    assert not kept.exists()
