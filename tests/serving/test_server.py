import os
import re
import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest

from qafeatures import loading
from qafeatures.commands import build_parser, main
from qafeatures.serving.server import listen
from tests.serving.running import ANSWERABLE, EXPORT, LINES, ROOT, Client, outcome

#: The command as it runs in a plain install.
WITHOUT_TRAINING = """
import runpy, signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)
sys.modules.update(torch=None, allennlp=None, transformers=None)
runpy.run_module("qafeatures", run_name="__main__")
"""
needs_signals = pytest.mark.skipif(os.name != "posix", reason="sends SIGINT")


@contextmanager
def command():
    arguments = [sys.executable, "-c", WITHOUT_TRAINING, "serve", EXPORT / "reader", "--port", "0"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(arguments, cwd=ROOT, text=True, **pipes) as process:
        try:
            line = process.stdout.readline()
            port = re.fullmatch(r"Serving reader at http://127\.0\.0\.1:(\d+)/\n", line)[1]
            yield process, Client(int(port))
        finally:
            process.kill()


@contextmanager
def interrupted_in_a_request(process, client):
    """The request lacks its last byte."""
    with client.connect() as connection:
        connection.request("POST", "/answer", LINES[0], {"Content-Length": len(LINES[0]) + 1})
        assert client.post(ANSWERABLE)[1]["answer"] == "1884"
        process.send_signal(signal.SIGINT)
        assert "Ctrl-C again" in process.stderr.readline()
        yield connection


@needs_signals
def test_ctrl_c_finishes_what_was_begun_and_ends_quietly():
    with command() as (process, client):
        with interrupted_in_a_request(process, client) as connection:
            connection.send(b"\n")
            assert outcome(connection)[1]["answer"] == "1884"
        assert (*process.communicate(timeout=60), process.returncode) == ("", "", 0)
    listen("127.0.0.1", client.port).close()  # and the port can be taken again at once


@needs_signals
def test_a_second_ctrl_c_does_not_wait():
    with command() as (process, client), interrupted_in_a_request(process, client):
        process.send_signal(signal.SIGINT)
        assert (*process.communicate(timeout=60), process.returncode) == ("", "", 130)


def test_ctrl_c_while_the_reader_loads(monkeypatch, capsys):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr(loading, "load_for_command", interrupt)
    assert (main(["serve", "--port", "0"]), *capsys.readouterr()) == (0, "", "")


def test_spacy_is_left_for_the_loader_which_keeps_pytorch_from_it():
    script = (
        "import sys; from qafeatures import commands, loading\n"
        "loading.load_for_command = lambda *_: sys.exit(str({'spacy', 'torch'} & {*sys.modules}))\n"
        "commands.main(['serve', '--port', '0'])"
    )
    ended = subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True)
    assert ended.stderr == "set()\n"


def test_the_defaults():
    args = build_parser().parse_args(["serve"])
    assert (args.model, args.host, args.port) == ("squad1-plus", "127.0.0.1", 8000)


def test_a_port_in_use_is_found_before_the_reader_is_loaded(capsys):
    with listen("127.0.0.1", 0) as taken:
        port = taken.getsockname()[1]
        assert main(["serve", str(EXPORT / "squad3"), "--port", str(port)]) == 1
    assert capsys.readouterr().err.startswith(f"error: Port {port} is in use.")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([str(EXPORT / "squad3")], "squad3 is no file or folder"),
        (["--model", str(EXPORT / "squad3")], "squad3 is no file or folder"),
        (["--port", "70000"], "from 0 to 65535"),
        (["--host", ""], "--host is empty"),
        (["--threshold", "2"], "from 0 to 1"),
    ],
)
def test_a_bad_argument_ends_on_one_line(capsys, arguments, cause):
    assert main(["serve", "--port", "0", *arguments]) == 1
    out, err = capsys.readouterr()
    assert (out, err.count("\n")) == ("", 1)
    assert cause in err
