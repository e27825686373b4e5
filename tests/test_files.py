"""The guard on a command's output. tests/commands/test_split.py interrupts it at every step."""

import pytest

from qafeatures.files import OutputInUse, file_hash, require_replaceable, write_outputs


def test_an_unedited_output_is_replaced_whatever_it_starts_with(tmp_path):
    study, table = tmp_path / "study.jsonnet", tmp_path / "table.tex"
    write_outputs({study: "// The first run", table: b"1 & 2"}, "screen")
    write_outputs({study: "// The second run"}, "screen", remove=[table])
    assert (study.read_text(), table.exists()) == ("// The second run", False)
    assert (tmp_path / ".screen.sha256").read_text() == f"{file_hash(study)}  study.jsonnet\n"


def test_a_folder_is_rebuilt_on_another_machine(tmp_path, monkeypatch):
    study, table = tmp_path / "study.jsonnet", tmp_path / "table.tex"
    write_outputs({study: "first"}, "screen")
    write_outputs({table: "1 & 2"}, "screen")
    monkeypatch.setenv("QAFEATURES_CACHE", str(tmp_path / "another cache"))
    write_outputs({study: "second"}, "screen")
    assert study.read_text() == "second"
    require_replaceable([table], "screen")
    table.write_text("1 & 2 % checked")
    with pytest.raises(OutputInUse):
        write_outputs({table: "3 & 4"}, "screen")


def test_an_edit_stops_the_whole_set(tmp_path):
    study, table = tmp_path / "study.jsonnet", tmp_path / "table.tex"
    write_outputs({study: "first", table: "1 & 2"}, "screen")
    table.write_text("1 & 2 % checked")
    with pytest.raises(OutputInUse, match=r"table\.tex, which has been edited"):
        write_outputs({study: "second", table: "3 & 4"}, "screen")
    assert (study.read_text(), table.read_text()) == ("first", "1 & 2 % checked")


def test_another_commands_output_is_kept(tmp_path):
    write_outputs({tmp_path / "report.html": "Errors by kind"}, "errors")
    with pytest.raises(OutputInUse, match="not written here by `screen`"):
        require_replaceable([tmp_path / "report.html"], "screen")


def test_a_file_in_place_of_the_folder(tmp_path):
    (tmp_path / "out").touch()
    with pytest.raises(OutputInUse, match="out is a file"):
        require_replaceable([tmp_path / "out/data/dev.json"], "screen")
