import json
import threading
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace

import pytest

from qafeatures.serving import lanes
from tests.serving.running import ANSWERABLE, outcome


def long_body(name):
    return json.dumps(ANSWERABLE | {"id": name}).ljust(2 * lanes.SHORT_BYTES).encode()


@contextmanager
def sent(client, name):
    with client.connect() as connection:
        connection.request("POST", "/answer", long_body(name))
        assert client.post(ANSWERABLE)[0] == 200  # by now the server has the long one too
        yield connection


@pytest.fixture
def gate(reader, monkeypatch):
    """Long requests stay in the reader until `gate.open()`."""
    answer, opened, entered = reader.answer, threading.Event(), []

    def slowly(examples, **options):
        if examples[0].id != ANSWERABLE["id"]:
            entered.append(examples[0].id)
            assert opened.wait(60)
        return answer(examples, **options)

    monkeypatch.setattr(reader, "answer", slowly)
    yield SimpleNamespace(open=opened.set, entered=entered)
    opened.set()


def test_long_requests_take_turns_and_hold_up_nothing_else(client, gate):
    with ExitStack() as stack:
        waiting = [stack.enter_context(sent(client, name)) for name in "abcdef"]
        assert client.get("/").status == 200
        assert gate.entered == ["a"]
        gate.open()
        assert [outcome(connection)[1]["id"] for connection in waiting] == list("abcdef")


def test_a_request_whose_client_has_left_is_not_read(client, gate):
    with sent(client, "first"):
        with sent(client, "left"):
            pass
        with sent(client, "last") as connection:
            gate.open()
            assert outcome(connection)[0] == 200
    assert gate.entered == ["first", "last"]


def test_a_full_queue_refuses_long_requests_until_it_empties(client, gate, monkeypatch):
    monkeypatch.setattr(lanes, "MAX_HELD_BYTES", len(long_body("a")))
    with sent(client, "a") as first, sent(client, "b") as second:
        refused = second.getresponse()
        assert (refused.status, refused.headers["Retry-After"]) == (503, "10")
        gate.open()
        assert outcome(first)[0] == 200
    assert client.post(long_body("b"))[0] == 200


def test_a_declared_size_is_refused_before_any_of_the_body(client):
    status, line = client.post(None, headers={"Content-Length": str(lanes.MAX_BODY_BYTES + 1)})
    assert (status, line["error"]) == (413, "the request is over the limit of 32,000,000 bytes")


def test_chunks_are_refused_as_they_pass_the_limit(client, monkeypatch):
    body = long_body("a")
    monkeypatch.setattr(lanes, "MAX_BODY_BYTES", len(body))
    assert client.post(iter([body[:9], body[9:]]))[0] == 200
    unfinished = b"%x\r\n%s \r\n" % (len(body) + 1, body)
    assert client.post(unfinished, headers={"Transfer-Encoding": "chunked"})[0] == 413


def test_a_stalled_body_gives_up_its_share(client, monkeypatch):
    body = long_body("a")
    monkeypatch.setattr(lanes, "MAX_HELD_BYTES", len(body))
    with monkeypatch.context() as patch:
        patch.setattr(lanes, "STALL_SECONDS", 0.05)
        assert client.post(body, headers={"Content-Length": str(len(body) + 1)})[0] == 408
    assert client.post(body)[0] == 200


@pytest.mark.parametrize("after_a_request", [False, True])
def test_half_sent_headers_lose_their_connection(client, monkeypatch, after_a_request):
    monkeypatch.setattr(lanes, "STALL_SECONDS", 0.3)
    with client.connect() as connection:
        if after_a_request:
            connection.request("GET", "/reader")
            assert outcome(connection)[0] == 200
        connection.send(b"POST /answer HTTP/1.1\r\nHost: loc")
        assert connection.sock.recv(1) == b""
