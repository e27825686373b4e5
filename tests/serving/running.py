"""A real server on loopback, in a thread of the tests' process."""

import http.client
import json
import threading
from contextlib import closing, contextmanager
from pathlib import Path

from qafeatures.serving.app import build_app
from qafeatures.serving.server import Server, listen

ROOT = Path(__file__).resolve().parents[2]
EXPORT = ROOT / "fixtures" / "export-v1"
LINES = (EXPORT / "questions.jsonl").read_text().splitlines()
ANSWERABLE, UNANSWERABLE = map(json.loads, LINES[:2])


class Client:
    def __init__(self, port):
        self.port, self.url = port, f"http://127.0.0.1:{port}/"

    def connect(self):
        return closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=60))

    def post(self, body, path="/answer", headers=None, method="POST"):
        """The status and the line. A body that is an iterator is sent in chunks."""
        with self.connect() as connection:
            body = json.dumps(body) if isinstance(body, dict) else body
            connection.request(method, path, body, headers or {})
            return outcome(connection)

    def get(self, path, headers=None):
        with self.connect() as connection:
            connection.request("GET", path, headers=headers or {})
            response = connection.getresponse()
            response.content = response.read()
            return response


def outcome(connection):
    response = connection.getresponse()
    return response.status, json.loads(response.read())


@contextmanager
def running(reader, name="tiny", **options):
    server = Server(build_app(reader, name, **options), name)
    with listen("127.0.0.1", 0) as listener:
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        client = Client(listener.getsockname()[1])
        thread.start()
        try:
            yield client
        finally:
            server.should_exit = True
            thread.join(60)
