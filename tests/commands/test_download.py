import hashlib
import json
import resource
import threading
from dataclasses import replace
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import huggingface_hub
import pytest

from qafeatures.commands import main
from qafeatures.corpus import read_examples
from qafeatures.install.domains import DOMAINS
from qafeatures.install.downloads import CATALOGUE, RemoteFile

SQUAD = b'{"data": []}' + b" " * 300_000
VECTORS = b"river 0.25 0.5\n" * 10


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        body = self.server.files.get(self.path)
        if body is None:
            self.send_error(404)
            return
        start = int(self.headers.get("Range", "bytes=0-")[6:-1]) if self.server.resumes else 0
        if start >= len(body):
            self.send_error(416)
            return
        self.server.starts.append(start)
        body = body[start:]
        self.send_response(206 if start else 200)
        if self.server.gives_length:
            self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[: self.server.cut_at])

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files = {"/dev.json": SQUAD, "/vectors.zip": VECTORS}
        server.requests, server.cut_at, server.gives_length = [], None, True
        server.starts, server.resumes = [], True
        server.url = url = f"http://127.0.0.1:{server.server_port}"
        squad = RemoteFile(f"{url}/dev.json", hashlib.sha256(SQUAD).hexdigest())
        monkeypatch.setitem(CATALOGUE, "squad1", (squad,))
        glove = RemoteFile(f"{url}/vectors.zip", hashlib.sha256(VECTORS).hexdigest())
        monkeypatch.setitem(CATALOGUE, "glove", (glove,))
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def assert_fails_and_leaves_nothing(name, message, capsys):
    assert main(["download", name]) == 1
    assert message in capsys.readouterr().err.splitlines()[-1]
    assert list(Path("data").iterdir()) == []


def test_the_files_get_the_names_that_the_configs_use():
    assert {name: [file.name for file in files] for name, files in CATALOGUE.items()} == {
        "squad1": ["train-v1.1.json", "dev-v1.1.json"],
        "squad2": ["train-v2.0.json", "dev-v2.0.json"],
        "glove": ["glove.840B.300d.zip"],
    }


def test_files_arrive_whole_with_progress_and_only_once(server, capsys):
    assert main(["download", "squad1", "glove"]) == 0
    assert "100%" in capsys.readouterr().err
    assert main(["download", "squad1", "glove"]) == 0
    assert {f"/{path.name}": path.read_bytes() for path in Path("data").iterdir()} == server.files
    assert server.requests == ["/dev.json", "/vectors.zip"]


def test_output_names_another_folder(server):
    assert main(["download", "squad1", "-o", "big/disk"]) == 0
    assert Path("big/disk/dev.json").read_bytes() == SQUAD


@pytest.mark.parametrize("resumes", [True, False])
def test_a_cut_download_goes_on_from_where_it_broke_off(server, capsys, resumes):
    server.cut_at, server.resumes = 200_000, resumes
    assert main(["download", "squad1"]) == 1
    assert "goes on from where it broke off" in capsys.readouterr().err
    assert not Path("data/dev.json").exists()
    server.cut_at = None
    assert main(["download", "squad1"]) == 0
    assert (server.starts[1] > 100_000) == resumes
    assert downloaded() == {"dev.json": SQUAD}


def test_a_download_that_was_stopped_after_its_last_byte_is_kept(server):
    Path("data").mkdir()
    Path("data/.dev.json.partial").write_bytes(SQUAD)
    assert main(["download", "squad1"]) == 0
    assert downloaded() == {"dev.json": SQUAD}


def test_a_cut_that_the_server_hides_leaves_nothing_and_a_retry_works(server, capsys):
    server.cut_at, server.gives_length = 60, False
    assert_fails_and_leaves_nothing("squad1", "fails its checksum", capsys)
    server.cut_at = None
    assert main(["download", "squad1"]) == 0


@pytest.mark.parametrize("name", ["squad1", "glove"])
def test_changed_bytes_are_refused(server, capsys, name):
    server.files = {
        path: body.replace(b"data", b"date").replace(b"river", b"rover")
        for path, body in server.files.items()
    }
    assert_fails_and_leaves_nothing(name, "fails its checksum", capsys)


def test_a_missing_page_is_reported(server, capsys):
    server.files = {}
    assert_fails_and_leaves_nothing("squad1", "404", capsys)


def test_running_out_of_room_leaves_nothing(server, capsys):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(SQUAD) - 1, limits[1]))
    try:
        assert_fails_and_leaves_nothing("squad1", "Free some space", capsys)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize(("name", "file"), [("squad1", "dev.json"), ("glove", "vectors.zip")])
def test_a_users_own_file_of_that_name_is_not_replaced(server, capsys, name, file):
    Path("data").mkdir()
    Path("data", file).write_text("mine")
    assert main(["download", name]) == 1
    assert "is not the published file" in capsys.readouterr().err
    assert Path("data", file).read_text() == "mine"


def test_an_unknown_name_lists_the_known_ones_before_any_download(server, capsys):
    with pytest.raises(SystemExit):
        main(["download", "squad1", "squad3"])
    assert "squad2" in capsys.readouterr().err
    assert server.requests == []


ON_HUB = "/makers/glove/resolve/main/big.zip"


@pytest.fixture
def hub(server, monkeypatch):
    """The same server as a hub, and as the makers' site behind it."""
    local = partial(huggingface_hub.hf_hub_url, endpoint=server.url)
    monkeypatch.setattr(huggingface_hub, "hf_hub_url", local)
    remote = RemoteFile(f"{server.url}/big.zip", hashlib.sha256(SQUAD).hexdigest(), "makers/glove")
    monkeypatch.setitem(CATALOGUE, "glove", (remote,))
    server.files = {ON_HUB: SQUAD, "/big.zip": SQUAD}
    return server


def downloaded():
    return {path.name: path.read_bytes() for path in Path("data").iterdir()}


def test_the_hub_comes_first_and_the_makers_site_finishes_a_cut_download(hub):
    hub.cut_at = 200_000
    assert main(["download", "glove"]) == 0
    assert hub.requests == [ON_HUB, "/big.zip"] and hub.starts[1] > 100_000
    assert downloaded() == {"big.zip": SQUAD}


def test_the_makers_site_stands_in_for_the_hub(hub):
    del hub.files[ON_HUB]
    assert main(["download", "glove"]) == 0
    assert downloaded() == {"big.zip": SQUAD}


def test_changed_bytes_from_the_hub_are_refused(hub, capsys):
    hub.files[ON_HUB] = SQUAD.upper()
    assert_fails_and_leaves_nothing("glove", "makers/glove sent fails its checksum", capsys)


def asked(number, answer, start):
    answers = [{"text": answer, "answer_start": start}]
    return {"id": number, "question": "Which?", "answers": answers, "is_impossible": False}


def chat(turns, *questions):
    return {"edus": [{"speaker": who, "text": text} for who, text in turns], "qas": questions}


def policy(site, passage, question):
    return {"data": [{"title": site, "paragraphs": [{"context": passage, "qas": [question]}]}]}


MOUNT = "Ann", "the second disk will not mount after the upgrade"
CABLE = "Bob", "I would try it with another cable before anything else"
THANKS = "Ann", "thanks"
UNANSWERABLE = {"id": "x", "question": "Why?", "answers": [], "is_impossible": True}
DOSES = "Start with a low dose. Review it after a week."

#: Made-up questions, in the layout of each set's files. The fourth chat overlaps two others.
PUBLISHED = {
    "chats": [
        {
            "data": {
                "dialogues": [
                    chat([MOUNT, THANKS], asked("a", "thanks", 59), UNANSWERABLE),
                    chat([("Cy", "use the menu"), THANKS], asked("b", "cy", 0)),
                    chat([CABLE], asked("c", "another cable", 25)),
                    chat([MOUNT, CABLE], asked("d", "bob", 54)),
                ]
            }
        }
    ],
    "guidelines": [
        {
            "data": [
                {"title": "Advice", "paragraphs": {"context": passage, "qas": [question]}}
                for passage, question in [
                    (DOSES, asked(0, "a low dose", 11)),
                    ("Stop slowly.", asked(1, "slowly", 5)),
                    (DOSES, asked(2, "a week", 39)),
                ]
            ]
        }
    ],
    "policies": [
        policy("one.example", "We keep cookies.", asked("a", "cookies", 8)),
        policy("two.example", "We sell nothing.", asked("b", "nothing", 8)),
    ],
}


@pytest.fixture
def authors(server, monkeypatch):
    """The same server, with each domain's files at the paths that they have on GitHub."""
    for name, domain in DOMAINS.items():
        files = []
        for remote, content in zip(domain.files, PUBLISHED[name], strict=True):
            path = remote.url.removeprefix("https://raw.githubusercontent.com")
            server.files[path] = body = json.dumps(content).encode()
            files.append(RemoteFile(server.url + path, hashlib.sha256(body).hexdigest()))
        monkeypatch.setitem(DOMAINS, name, replace(domain, files=tuple(files)))
    return server


def test_each_domain_becomes_squad_json_with_a_title_for_each_document(authors):
    assert main(["download", *DOMAINS]) == 0
    examples = [each for name in DOMAINS for each in read_examples(f"data/{name}.json")]
    assert not any(each.repaired for each in examples)
    assert [(each.document, each.id, each.passage[slice(*each.label)]) for each in examples] == [
        ("chat 1 + chat 3 + chat 4", "a", "thanks"),
        ("chat 1 + chat 3 + chat 4", "c", "another cable"),
        ("chat 1 + chat 3 + chat 4", "d", "bob"),
        ("chat 2", "b", "cy"),
        ("passage 1", "0", "a low dose"),
        ("passage 1", "2", "a week"),
        ("passage 2", "1", "slowly"),
        ("one.example", "a", "cookies"),
        ("two.example", "b", "nothing"),
    ]
    assert examples[3].passage == "cy: use the menu\nann: thanks"


def test_the_credit_and_the_licence_are_printed_and_kept_in_the_file(authors, capsys):
    assert main(["download", "chats"]) == 0
    printed, saved = capsys.readouterr().out, json.loads(Path("data/chats.json").read_text())
    assert "Li et al." in saved["credit"] and saved["credit"] in printed
    assert saved["licence"] == "Apache-2.0" and "Apache-2.0" in printed


def test_a_domain_is_fetched_once_and_an_edited_copy_is_kept(authors, capsys):
    assert main(["download", "policies"]) == main(["download", "policies"]) == 0
    assert len(authors.requests) == 2
    Path("data/policies.json").write_text("mine")
    assert main(["download", "policies"]) == 1
    assert "has been edited" in capsys.readouterr().err
    assert Path("data/policies.json").read_text() == "mine"


def test_a_domain_with_a_changed_file_is_not_converted(authors, capsys):
    authors.files = {path: body.replace(b"sell", b"tell") for path, body in authors.files.items()}
    assert main(["download", "policies"]) == 1
    assert "fails its checksum" in capsys.readouterr().err
    assert [path.name for path in Path("data").rglob("*.json")] == ["dev.json"]
