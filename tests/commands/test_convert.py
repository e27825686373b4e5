import pytest

from qafeatures.commands import main
from qafeatures.corpus import read_examples

SHEET = (
    "key;story;ask;reply\n"
    "a;Ivo sold figs.;Who?;Ivo.\na;Ivo sold figs.;Who?;Ivo sold\n"
    "b;Ola sold nuts.;Why?;n/a\nc;Ola sold nuts.;What?;pears\n"
)
NAMES = ["--columns", "id=key", "passage=story", "question=ask", "answer=reply"]


@pytest.fixture
def sheet(tmp_path):
    (tmp_path / "sheet.csv").write_text(SHEET)
    return str(tmp_path / "sheet.csv")


def test_the_written_file_needs_no_names(sheet, tmp_path, capsys):
    target = tmp_path / "clean.json"
    assert main(["convert", sheet, "-o", str(target)]) == 1
    assert "--columns passage=NAME" in capsys.readouterr().err
    for _ in range(2):
        assert main(["convert", sheet, "-o", str(target), *NAMES]) == 0
    assert [(e.id, e.answer_texts, e.label, bool(e.rejection)) for e in read_examples(target)] == [
        ("a", ("Ivo", "Ivo sold"), (0, 3), False),
        ("b", (), None, False),
        ("c", ("pears",), None, True),
    ]


def test_an_unlabelled_file_stays_unlabelled(sheet, tmp_path):
    target = tmp_path / "clean.json"
    assert main(["convert", sheet, "-o", str(target), *NAMES[:-1]]) == 0
    assert all('named "answers"' in example.rejection for example in read_examples(target))


def test_a_file_of_the_users_is_never_overwritten(sheet, tmp_path, capsys):
    assert main(["convert", sheet, "-o", sheet, *NAMES]) == 1
    assert "would overwrite" in capsys.readouterr().err
    assert (tmp_path / "sheet.csv").read_text() == SHEET


def test_check_and_split_take_the_names_too(sheet, tmp_path, capsys):
    assert main(["check", sheet, *NAMES]) == 0
    assert "passage from 'story'" in capsys.readouterr().out
    assert main(["split", sheet, "-o", str(tmp_path), *NAMES]) == 0
    assert {len(read_examples(tmp_path / name)) for name in ("dev.json", "test.json")} == {1, 2}
    assert main(["check", sheet, "--columns", "story"]) == 1
    assert "takes pairs" in capsys.readouterr().err


def test_only_an_unedited_conversion_is_replaced(sheet, tmp_path, capsys):
    target = tmp_path / "clean.json"
    assert main(["convert", sheet, "-o", str(target), *NAMES[:-1]]) == 0
    assert main(["convert", sheet, "-o", str(target), *NAMES]) == 0
    target.write_text(edited := target.read_text().replace("pears", "nuts"))
    assert main(["convert", sheet, "-o", str(target), *NAMES]) == 1
    assert "has been edited" in capsys.readouterr().err
    assert target.read_text() == edited
