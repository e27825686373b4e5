from pathlib import Path

import pytest

from qafeatures.errors import SetupError
from qafeatures.packages import is_inside, plugins


def test_a_plugin_file_as_windows_saves_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    Path(".allennlp_plugins").write_bytes("mine \r\n\r\nours.plugin".encode("utf-8-sig"))
    assert plugins() == ["mine", "ours.plugin"]
    Path(".allennlp_plugins").write_text("mine", encoding="utf-16")
    with pytest.raises(SetupError, match="not UTF-8"):
        plugins()


@pytest.mark.parametrize(
    ("module", "inside"),
    [("mine", True), ("mine._parts", True), ("miner", False), ("mine.__main__", False)],
)
def test_a_package_takes_in_its_modules_but_not_its_program(module, inside):
    assert is_inside(module, ["mine"]) == inside
