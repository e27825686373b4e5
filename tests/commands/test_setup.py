import subprocess
import sys

import pytest

from qafeatures.commands import main
from qafeatures.errors import UserError
from qafeatures.install import language_data, training_stack
from qafeatures.runtime import shipped


@pytest.fixture
def installed(monkeypatch, tmp_path):
    """An empty environment, as the list of what gets installed into it."""
    log = []
    monkeypatch.setattr(training_stack, "has_training_stack", lambda: "train" in log)
    monkeypatch.setattr(training_stack, "install_training_stack", lambda _: log.append("train"))
    monkeypatch.setattr(language_data, "has_pipeline", lambda name: name in log)
    monkeypatch.setattr(language_data, "install_pipeline", lambda name, _: log.append(name))
    monkeypatch.setattr(language_data, "has_tagger_and_wordnet", lambda: "nltk" in log)
    monkeypatch.setattr(language_data, "install_tagger_and_wordnet", lambda _: log.append("nltk"))
    monkeypatch.setattr(shipped, "check_vectors", lambda: log.append("checked"))
    monkeypatch.setattr(language_data, "nltk_folder", lambda: tmp_path)
    return log


@pytest.mark.parametrize(
    ("flags", "extras"), [([], []), (["--vectors"], ["en_core_web_lg"]), (["--nltk"], ["nltk"])]
)
def test_each_piece_is_installed_once_and_large_ones_only_on_request(installed, flags, extras):
    assert main(["setup", *flags]) == 0
    assert main(["setup", *flags]) == 0
    assert installed == ["train", "en_core_web_sm", *extras]


def test_the_reader_needs_no_training_stack_which_can_follow(installed):
    assert main(["setup", "--reader"]) == 0
    assert installed == ["en_core_web_sm", "en_core_web_lg", "checked"]
    assert main(["setup"]) == 0
    assert installed[3:] == ["train"]


def test_a_folder_that_nltk_would_refuse_is_mended(installed, tmp_path):
    (tmp_path / "tokenizers" / "punkt").mkdir(parents=True)
    (tmp_path / "tokenizers").chmod(0o775)
    assert main(["setup"]) == 0
    assert (tmp_path / "tokenizers").stat().st_mode & 0o777 == 0o755


def test_a_failure_is_one_line_and_keeps_what_was_done(installed, monkeypatch, capsys):
    def fail(name, source):
        raise UserError(f"no {name} at {source}")

    monkeypatch.setattr(language_data, "install_pipeline", fail)
    assert main(["setup", "--source", "makers"]) == 1
    assert capsys.readouterr().err == "error: no en_core_web_sm at makers\n"
    assert installed == ["train"]


def test_the_patched_allennlp_loads_us_anywhere_with_no_network_error_or_warning(tmp_path):
    program = """
import sys

def refuse(event, arguments):
    if event in ("socket.getaddrinfo", "socket.connect"):
        raise SystemExit(f"used the network: {arguments}")

sys.addaudithook(refuse)
sys.modules.update(dict.fromkeys(["torchvision", "pytest", "rouge", "pkg_resources"]))
sys.argv = ["allennlp", "test-install"]
from allennlp.__main__ import run
run()
"""
    done = subprocess.run(
        [sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert "Plugin allennlp_models available" in done.stderr
    assert "Plugin qafeatures.plugin available" in done.stderr
    for complaint in (" - ERROR - ", "[nltk_data]", "pkg_resources"):
        assert complaint not in done.stderr
