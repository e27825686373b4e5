from types import SimpleNamespace

import pytest

from qafeatures.corpus import parse_request
from qafeatures.features.marks import Marks
from qafeatures.serving import collection
from qafeatures.serving.collection import Collection, Upload
from tests.serving.running import ANSWERABLE, UNANSWERABLE

HARBOUR, WHEN = ANSWERABLE["passage"], ANSWERABLE["question"]


def send(client, text=HARBOUR):
    return client.post({"text": text}, "/page/collection")[1]["key"]


def ask(client, key, route="answer", **more):
    return client.post({"question": WHEN, **more}, f"/page/{route}", {"Collection-Key": key})


def files(texts):
    return [{"path": path, "document": {"text": text}} for path, text in texts.items()]


@pytest.mark.parametrize("repeats", [0, 100, 300])
def test_typed_text_gets_the_line_that_a_program_gets(reader, repeats):
    text = HARBOUR + "\nIt rained on the quay all day." * repeats
    (expected,) = reader.answer([parse_request(ANSWERABLE | {"passage": text, "id": None})], 1, 5)
    line = Collection(Upload(text=text)).answer(reader, WHEN, 1)
    for span, same in zip(line["top_answers"], expected.pop("top_answers"), strict=True):
        assert span.items() >= same.items()
        assert span["line"] == 1 + text.count("\n", 0, span["start"])
    assert line.items() >= expected.items()


def test_the_parts_hold_each_files_text_in_the_order_of_the_list(reader):
    texts = {"z/b.txt": f"{HARBOUR}\n\n" * 60, "a.txt": f"Ivo{' ' * 9000}{HARBOUR}"}
    held = Collection(Upload(files=files(texts)))
    parts = [held.part(reader, WHEN, n) for n in range(held.part(reader, WHEN, 0)["count"])]
    assert [word for x in parts for word in x["text"].split()] == " ".join(texts.values()).split()
    for part in parts:
        assert texts[part["source"]].startswith(part["text"], part["start"])
        words = [part["text"][start:end] for start, end in part["marks"]["tokens"]]
        assert "".join(words) == "".join(part["text"].split())
        assert {words[n].lower() for n in part["marks"]["flags"]["uncased_match"]} <= {
            *WHEN.split()
        }


def test_a_feature_that_is_a_flag_in_only_one_passage_gets_labels_in_all():
    first = Marks([[0, 1], [2, 3]], {"f": [1], "g": [0]}, {}, {})
    second = Marks([[0, 2]], {"g": [0]}, {"f": ["0.5"]}, {})
    expected = Marks([[0, 1], [2, 3], [4, 6]], {"g": [0, 2]}, {"f": ["0", "1", "0.5"]}, {})
    assert collection._joined([(0, first), (4, second)]) == expected


@pytest.mark.parametrize(
    ("by_confidence", "unrelated", "reason"),
    [
        (False, None, "The text does not seem to hold the answer. It does not mention “Zeno”."),
        (False, {}, "The text seems to be about something else. It does not mention “Zeno”."),
        (
            True,
            {},
            "has a 10% chance of being right, and it answers only when that is at least 70%",
        ),
    ],
)
def test_the_reason_for_abstaining_suits_the_reader(by_confidence, unrelated, reason):
    line = {"answer": "", "no_answer_probability": 0.9, "top_answers": [{"start": 0}]}
    calibration = SimpleNamespace(by_confidence=by_confidence, unrelated=unrelated)
    reader = SimpleNamespace(answer=lambda *_: [line], calibration=calibration)
    asked = "When was Zeno's harbour opening?"
    assert reason in Collection(Upload(text=HARBOUR)).answer(reader, asked, 0.3)["reason"]


def test_only_its_own_key_reaches_a_text(client):
    mine, same, other = send(client), send(client), send(client, UNANSWERABLE["passage"] + " Figs.")
    assert len({mine, same, other}) == 3
    assert ask(client, mine, "part")[1]["text"] == HARBOUR
    client.post(None, "/page/collection", {"Collection-Key": mine}, "DELETE")
    assert [ask(client, key)[0] for key in (mine, "", same)] == [410, 410, 200]


def test_the_least_recently_used_copies_make_room(client, monkeypatch):
    monkeypatch.setattr(collection, "MAX_KEPT_BYTES", 2 * Collection(Upload(text=HARBOUR)).size)
    first, second = send(client), send(client)
    ask(client, first)
    third = send(client)
    assert [ask(client, key)[0] for key in (first, second, third)] == [200, 410, 200]


def test_an_idle_copy_is_dropped(client, monkeypatch):
    monkeypatch.setattr(collection, "IDLE_SECONDS", 0)
    key = send(client)
    client.get("/reader")  # the event loop has had a turn
    assert ask(client, key)[0] == 410


@pytest.mark.parametrize(
    ("upload", "cause"),
    [
        ({}, "the passage is"),
        ("[", "cannot be read"),
        ({"files": [{"path": "a", "document": {"text": 7}}]}, "cannot be read"),
        ({"files": files({f"{n}/a": "Ivo" for n in range(101)})}, "over 100 folders"),
    ],
)
def test_a_bad_upload_is_refused(client, upload, cause):
    status, line = client.post(upload, "/page/collection")
    assert status == 400 and cause in line["error"]


@pytest.mark.parametrize("part", [-1, 1, "x"])
def test_a_part_that_does_not_exist_is_refused(client, part):
    assert ask(client, send(client), "part", part=part)[0] == 400
