import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from qafeatures.corpus import parse_request, read_examples
from qafeatures.errors import SetupError
from qafeatures.loading import load_reader
from qafeatures.runtime.extraction.document import Document
from qafeatures.serving import app
from tests.serving.running import ANSWERABLE, EXPORT, LINES, ROOT, UNANSWERABLE, running


def test_a_line_gives_its_output_line(client):
    saved = (EXPORT / "answers.jsonl").read_text().splitlines()
    for line, answer in zip(LINES, saved, strict=True):
        expected = json.loads(answer) | {"confidence": None}
        assert client.post(line) == (200, pytest.approx(expected, abs=1e-4))


def test_a_body_as_people_save_it(client):
    request = ANSWERABLE | {"passage": f"😀\r\n{ANSWERABLE['passage']}"}
    saved = json.dumps(request, indent=2, ensure_ascii=False).replace("\n", "\r\n")
    as_curl_sends_it = {"Content-Type": "application/x-www-form-urlencoded"}
    status, line = client.post(saved.encode("utf-8-sig"), headers=as_curl_sends_it)
    assert (status, line) == client.post(request)
    assert request["passage"][line["start"] : line["end"]] == line["answer"] == "1884"


@pytest.mark.parametrize(
    ("body", "question_id", "cause"),
    [
        ("", None, "not valid JSON"),
        ("[1]", None, "expected a JSON object"),
        ('{"id": 7, "passage": "Cut', 7, "not valid JSON"),
        ("\n".join(LINES), "f1", "not valid JSON"),
        ("[" * 100_000, None, "nested more deeply"),
        (LINES[0].encode("utf-16"), None, "not UTF-8"),
        ({"id": "a", "question": "Who?"}, "a", "the passage is missing"),
        (ANSWERABLE | {"question": " "}, "f1", "the question is blank"),
        (ANSWERABLE | {"passage": "\ud83d"}, "f1", "lone surrogate"),
        (ANSWERABLE | {"passage": "a" * 2_000_001}, "f1", "over the limit of 2,000,000"),
    ],
    ids=lambda value: str(value)[:20],
)
@pytest.mark.parametrize("path", ["/answer", "/marks"])
def test_a_bad_line_gives_its_error_line(client, path, body, question_id, cause):
    status, line = client.post(body, path)
    assert (status, list(line), line["id"]) == (400, ["id", "error"], question_id)
    assert cause in line["error"]
    assert "--" not in line["error"]


def test_options(client, reader):
    expected = next(reader.answer([parse_request(UNANSWERABLE)], threshold=1, top_k=2))
    assert expected["answer"]
    assert client.post(UNANSWERABLE, "/answer?top_k=2&threshold=1") == (200, expected)
    assert client.post(UNANSWERABLE | {"top_k": 2, "threshold": 1}) == (200, expected)
    status, line = client.post(UNANSWERABLE | {"top_k": "2"})
    assert (status, line["id"], "top_k" in line["error"]) == (400, UNANSWERABLE["id"], True)


def test_passages_give_one_line_and_are_never_paths(client, tmp_path):
    (tmp_path / "notes.txt").write_text(ANSWERABLE["passage"])
    asked = {"id": 7, "question": ANSWERABLE["question"], "top_k": 2, "threshold": 1}
    status, line = client.post(asked | {"passages": ["It rained.", ANSWERABLE["passage"]]})
    assert (status, line["id"], line["answer"], line["source"]) == (200, 7, "1884", 1)
    assert len(line["top_answers"]) == 2
    _, line = client.post(asked | {"passages": [str(tmp_path / "notes.txt")]})
    assert line["sentence"] in str(tmp_path / "notes.txt")
    for bad in ({"passages": []}, {"passages": [{"path": "x"}]}, ANSWERABLE | {"passages": ["a"]}):
        assert client.post(asked | bad)[0] == 400


def test_a_files_text(client):
    assert client.post(b"<p>Ivo &amp; Bo", "/text?name=a.html")[1]["text"].strip() == "Ivo & Bo"
    status, line = client.post(b"\0", "/text?name=a.png")
    assert status == 400 and line["error"].startswith("a.png: not UTF-8")


def test_form_feeds_part_a_paged_files_text(client, monkeypatch):
    document = Document("One goes on. Three.", "page", (9, 13, 13), "page 3 has no text")
    monkeypatch.setattr(app, "read_document", lambda name, file: document)
    expected = {"text": "One goes \fon. \f\fThree.", "paged": True}
    assert client.post(b"", "/text?name=a")[1] == expected | {"warning": "a: page 3 has no text"}


def test_the_servers_threshold_yields_to_a_requests(reader):
    with running(reader, threshold=1) as client:
        assert json.loads(client.get("/reader").content) == {"name": "tiny", "threshold": 1}
        assert client.post(UNANSWERABLE)[1]["answer"]
        assert not client.post(UNANSWERABLE, "/answer?threshold=0.5")[1]["answer"]


@pytest.mark.parametrize("query", ["top_k=0", "top_k=1.5", "threshold=nan", "threshold=", "topk=2"])
def test_a_bad_option_is_named(client, query):
    status, line = client.post(ANSWERABLE, f"/answer?{query}")
    assert status == 400
    assert query.partition("=")[0] in line["error"]


def test_marks_come_beside_the_same_line(client):
    _, line = client.post(ANSWERABLE, "/marks")
    marks = line.pop("marks")
    assert line == client.post(ANSWERABLE)[1]
    words = [ANSWERABLE["passage"][start:end] for start, end in marks["tokens"]]
    assert [words[token] for token in marks["flags"]["uncased_match"]] == ["The", "harbour"]
    assert len(marks["labels"]["shape"]) == len(words)


@pytest.mark.parametrize(("path", "status"), [("/answer", 405), ("/index.php", 404)])
def test_a_wrong_route_names_the_right_ones(client, path, status):
    response = client.get(path)
    assert response.status == status
    assert "POST /answer" in json.loads(response.content)["error"]


def test_a_bug_ends_one_request_and_is_not_shown_to_it(client, reader, monkeypatch):
    monkeypatch.setattr(reader, "marks", lambda example: 1 / 0)
    status, line = client.post(ANSWERABLE, "/marks")
    assert status == 500
    assert "division" not in line["error"]
    assert client.post(ANSWERABLE)[0] == 200


def test_a_fault_that_the_reader_raises_keeps_its_id(client, reader, monkeypatch):
    def refuse(examples, **options):
        raise SetupError("No values.")

    monkeypatch.setattr(reader, "answer", refuse)
    assert client.post(ANSWERABLE) == (400, {"id": "f1", "error": "No values."})


# Every request below goes to the tests' own server. Only its headers vary.


@pytest.mark.parametrize(
    "host", ["localhost:9", "LOCALHOST", "[::1]:9", "192.0.2.1", "reader.test"]
)
def test_known_names_and_any_address_are_served(client, host):
    headers = {"Host": host, "Origin": f"https://{host}"}
    assert client.post(ANSWERABLE, headers=headers)[0] == 200


@pytest.mark.parametrize("host", ["other.test", "localhost.other.test", "127.0.0.1.test", "[", ""])
def test_another_name_is_refused_with_the_remedy(client, host):
    status, line = client.post(ANSWERABLE, headers={"Host": host})
    assert status == client.get("/", {"Host": host}).status == 403
    assert "--allow-host" in line["error"]


@pytest.mark.parametrize("origin", ["https://other.test", "http://127.0.0.1:9", "null"])
def test_another_sites_page_is_refused(client, origin):
    assert client.post(ANSWERABLE, headers={"Origin": origin})[0] == 403


@pytest.mark.parametrize("path", ["/", "/page.js", "/missing"])
def test_the_page_may_load_nothing_from_outside(client, path):
    headers = client.get(path).headers
    rules = [rule.split() for rule in headers["Content-Security-Policy"].split(";")]
    assert rules[0] == ["default-src", "'none'"]
    assert {word for rule in rules for word in rule[1:]} == {"'none'", "'self'", "'script'"}
    assert headers["X-Content-Type-Options"] == "nosniff"


def check_eight_clients(client, requests):
    alone = [client.post(request) for request in requests]
    with ThreadPoolExecutor(8) as clients:
        assert list(clients.map(client.post, requests)) == alone
    assert [(status, line["id"]) for status, line in alone] == [(200, n) for n in range(200)]
    assert len({line["score"] for _, line in alone}) > 50


def test_eight_clients_get_the_single_clients_answers(client):
    requests = [json.loads(LINES[n % len(LINES)]) | {"id": n} for n in range(200)]
    for n, request in enumerate(requests):
        request["passage"] += " It rained." * (2000 if n % 67 == 0 else n % 23)
    check_eight_clients(client, requests)


@pytest.mark.slow
def test_eight_clients_on_real_questions():
    examples = read_examples(ROOT / "data" / "dev-v1.1.json")[::50][:200]
    requests = [
        {"id": n, "passage": example.passage, "question": example.question}
        for n, example in enumerate(examples)
    ]
    with running(load_reader("squad1", threads=4)) as client:
        check_eight_clients(client, requests)
