import csv
import json
import re
import runpy
import subprocess
import sys
from itertools import compress
from pathlib import Path

import pytest

from qafeatures.corpus import read_examples
from qafeatures.text.annotated import AnnotatedText
from qafeatures.text.tokenizer import tokenize

ROOT = Path(__file__).parents[1]
SAMPLE = ROOT / "sample_data"
SIZES = {"train": 3000, "dev": 300, "test": 300}


def read(name):
    return (SAMPLE / name).read_text(encoding="utf-8")


def documents(split):
    return json.loads(read(f"{split}.json"))["data"]


def questions(split):
    return [
        (paragraph["context"], entry)
        for document in documents(split)
        for paragraph in document["paragraphs"]
        for entry in paragraph["qas"]
    ]


def names(split):
    """The last word of each answer that names who did something."""
    answers = [
        answer["text"]
        for _, entry in questions(split)
        for answer in entry["answers"]
        if entry["question"].startswith("Who ")
    ]
    return {text.split()[-1] for text in answers if text.istitle() and not text.startswith("The ")}


def test_the_script_writes_the_bundled_files(tmp_path):
    subprocess.run([sys.executable, ROOT / "scripts" / "write_sample.py", tmp_path], check=True)
    for split in SIZES:
        assert (tmp_path / f"{split}.json").read_bytes() == (SAMPLE / f"{split}.json").read_bytes()


def test_the_sample_is_small():
    assert sum(path.stat().st_size for path in SAMPLE.iterdir()) < 1_000_000


@pytest.mark.parametrize("split", SIZES)
def test_every_answer_is_whole_words_at_its_offset(split):
    for passage, entry in questions(split):
        assert entry["is_impossible"] == (not entry["answers"])
        for answer in entry["answers"]:
            whole = re.compile(rf"\b{re.escape(answer['text'])}\b")
            assert whole.match(passage, answer["answer_start"]), entry["id"]


@pytest.mark.parametrize("split", SIZES)
def test_sizes_and_shares_are_as_described(split):
    asked = questions(split)
    assert len({entry["id"] for _, entry in asked}) == len(asked) == SIZES[split]
    assert 0.05 < sum(entry["is_impossible"] for _, entry in asked) / len(asked) < 0.15
    assert len({document["title"] for document in documents(split)}) == len(documents(split)) > 10
    assert max(len(re.findall(r"\w+|\S", passage)) for passage, _ in asked) <= 70


@pytest.mark.parametrize("split", SIZES)
def test_no_question_is_asked_twice_of_a_passage(split):
    asked = [(passage, entry["question"]) for passage, entry in questions(split)]
    assert len(set(asked)) == len(asked)


@pytest.mark.parametrize("split", ["dev", "test"])
def test_held_out_people_are_new(split):
    assert len(names(split)) > 50
    assert not names(split) & names("train")


def test_the_prediction_lines_use_words_that_training_lacks():
    lines = [json.loads(line) for line in read("questions.jsonl").splitlines()]
    assert [list(line) for line in lines] == [["id", "passage", "question"]] * 6
    seen = set(re.findall(r"\w+", read("train.json")))
    for line in lines:
        people = re.findall(r"(?!The )([A-Z][a-z]+) ([A-Z][a-z]+)", line["passage"])
        assert len(people) == 2
        assert not seen & {word for person in people for word in person}


def test_each_answer_in_the_sheet_occurs_once_in_its_passage():
    rows = list(csv.DictReader(read("sheet.csv").splitlines()))
    assert len(rows) == 40
    assert [row for row in rows if row["passage"].count(row["answer"]) != 1] == []


def test_the_chats_are_labelled_exactly_and_share_no_turn():
    examples = read_examples(SAMPLE / "chats.json")
    assert len(examples) == 219
    assert all(each.label and not each.repaired and not each.rejection for each in examples)
    chats = {each.document: each.passage for each in examples}
    turns = [turn for chat in chats.values() for turn in chat.splitlines()]
    assert len(chats) == 52 and len(set(turns)) == len(turns)


def annotated(text):
    return AnnotatedText.from_offsets(text, tokenize(text))


CHAT = "Mrs Lee: I lost my keys!\r\nle-o: I found them at 9:30.\n(Al has left)\nAl: ok"


@pytest.mark.parametrize(
    ("name", "question", "marked"),
    [
        ("is_speaker", "Why?", "Mrs Lee le - o Al"),
        ("turn_match", "Where are the keys?", "Mrs Lee : I lost my keys !"),
        ("who_said_it", "Who found them?", "le - o"),
        ("who_said_it", "When were they found?", ""),
        ("named_speaker", "What did Le-o also find?", ": I found them at 9:30 ."),
        ("ends_turn", "Why?", "keys 9:30 ok"),
    ],
)
def test_a_chat_feature_marks_the_right_words_and_none_in_prose(name, question, marked):
    feature = runpy.run_path(SAMPLE / "chat_features.py")[name]
    chat, question = annotated(CHAT), annotated(question)
    assert " ".join(compress(chat.words, feature(chat, question))) == marked
    assert not any(feature(annotated("She found the keys."), question))
