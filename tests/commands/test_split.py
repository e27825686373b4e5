import json
from dataclasses import replace
from pathlib import Path

import pytest

from qafeatures.commands import main
from qafeatures.corpus import read_examples
from qafeatures.corpus.splitting import SMITH_DEV_ARTICLES

TOWNS = [f"Town {number}" for number in range(20)]


def article(title, passage=None):
    qas = [
        {"answers": [{"text": "Ivo", "answer_start": 1}, {"text": "Ivo sold"}]},
        {"answers": [], "features": {"hint": [[4, 8, 0.5]]}},
        {"answers": [{"text": "Ola", "answer_start": 0}]},
        {"answers": [], "is_impossible": False},
    ]
    paragraph = {
        "context": passage or f"Ivo sold figs in {title}.",
        "features": {"name": [[0, 3]]},
        "qas": [qa | {"id": f"{title}/{i}", "question": "Who?"} for i, qa in enumerate(qas)],
    }
    return {"title": title, "paragraphs": [paragraph]}


@pytest.fixture
def split(tmp_path):
    def split(articles, *options):
        (tmp_path / "all.json").write_text(json.dumps({"data": articles}))
        if main(["split", str(tmp_path / "all.json"), "-o", str(tmp_path / "out"), *options]):
            return None
        return {path.stem: read_examples(path) for path in (tmp_path / "out").iterdir()}

    return split


def documents(examples):
    return {example.document for example in examples}


def test_a_squad_dev_file_gets_smiths_split_unless_asked_otherwise(split):
    articles = [article(title) for title in [*sorted(SMITH_DEV_ARTICLES), "Oxygen", "Rhine"]]
    parts = split(articles)
    assert documents(parts["dev"]) == SMITH_DEV_ARTICLES
    assert documents(parts["test"]) == {"Oxygen", "Rhine"}
    assert len(documents(split(articles, "--seed", "0")["test"])) == 9


def test_shares_lose_no_question_answer_feature_or_rejection(split, tmp_path):
    parts = split([article(title) for title in TOWNS], "--shares", "80", "10", "10")
    assert {name: len(documents(part)) for name, part in parts.items()} == (
        {"train": 16, "dev": 2, "test": 2}
    )
    written = [example for part in parts.values() for example in part]
    original = [replace(e, repaired=False) for e in read_examples(tmp_path / "all.json")]
    assert sorted(written, key=lambda e: e.id) == sorted(original, key=lambda e: e.id)


def test_rejected_questions_are_counted(split, capsys):
    split(list(map(article, TOWNS)))
    assert "would reject 40 of the 80 questions" in capsys.readouterr().err


def test_the_seed_decides_and_the_order_of_the_file_does_not(split):
    articles = [article(title) for title in TOWNS]
    dev = documents(split(articles)["dev"])
    assert documents(split(articles[::-1])["dev"]) == dev
    assert documents(split(articles, "--seed", "1")["dev"]) != dev


def test_a_passage_under_two_titles_stays_in_one_part(split):
    parts = split([*(article(title, "Ivo sold figs.") for title in TOWNS), article("Port")])
    assert sorted(len(documents(part)) for part in parts.values()) == [1, 20]


def test_one_document_splits_only_by_passage(split, capsys):
    articles = [article("Port", f"Ivo sold {count} figs.") for count in range(4)]
    assert split(articles) is None
    assert "--by passage" in capsys.readouterr().err
    assert [len(part) for part in split(articles, "--by", "passage").values()] == [8, 8]


def test_a_file_of_the_users_is_never_overwritten(split, tmp_path, capsys):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/test.json").write_text("mine")
    assert split([article(title) for title in TOWNS]) is None
    assert "would overwrite" in capsys.readouterr().err
    assert [path.read_text() for path in (tmp_path / "out").iterdir()] == ["mine"]


@pytest.mark.parametrize("name", ["train", "dev"])
def test_a_part_is_not_split_into_its_own_folder(split, tmp_path, name):
    parts = split(list(map(article, TOWNS)), "--shares", "2", "1", "1")
    assert main(["split", str(tmp_path / f"out/{name}.json"), "-o", str(tmp_path / "out")]) == 1
    assert {path.stem: read_examples(path) for path in (tmp_path / "out").iterdir()} == parts


def test_an_earlier_splits_training_part_does_not_stay(split):
    articles = list(map(article, TOWNS))
    split(articles, "--shares", "2", "1", "1")
    assert split(articles).keys() == {"dev", "test"}


@pytest.mark.parametrize("name", ["train", "test"])
def test_an_edited_part_is_kept(split, tmp_path, capsys, name):
    articles = list(map(article, TOWNS))
    split(articles, "--shares", "2", "1", "1")
    edited = tmp_path / f"out/{name}.json"
    edited.write_text(edited.read_text().replace("figs", "nuts"))
    before = {path: path.read_bytes() for path in edited.parent.iterdir()}
    assert split(articles) is None
    assert "has been edited" in capsys.readouterr().err
    assert {path: path.read_bytes() for path in edited.parent.iterdir()} == before


def test_at_no_moment_do_the_parts_come_from_two_splits(split, tmp_path, monkeypatch):
    """A kill leaves whatever stands in the folder between two of these steps."""
    articles, states = list(map(article, TOWNS)), []
    split(articles, "--shares", "2", "1", "1")

    def watched(step):
        def call(*args, **options):
            step(*args, **options)
            parts = (tmp_path / "out").glob("*.json")
            states.append([json.loads(path.read_text())["split"] for path in parts])

        return call

    for name in ("write_bytes", "unlink", "replace"):
        monkeypatch.setattr(Path, name, watched(getattr(Path, name)))
    (tmp_path / "out/.dev.json.0a.partial").touch()
    assert len(split(articles, "--shares", "2", "1", "1", "--seed", "1")) == 3
    assert max(len(set(state)) for state in states) == 1
    assert {len(state) for state in states} == {0, 1, 2, 3}


@pytest.mark.parametrize("by", ["document", "passage"])
def test_passages_that_only_look_different_stay_together(split, by):
    copies = ["Ivo's café.", "Ivo’s  cafe\u0301. ", "Ivo's CAFÉ.", "Ivo's\ncaf\xadé."]
    parts = split([*map(article, TOWNS, copies), article("Port")], "--by", by)
    assert sorted(len(documents(part)) for part in parts.values()) == [1, 4]


@pytest.mark.parametrize("shares", [["1"], ["1", "0"], ["1", "nan"], ["1", "1", "1", "1"]])
def test_bad_shares_are_refused(split, capsys, shares):
    assert split([article(title) for title in TOWNS], "--shares", *shares) is None
    assert "--shares takes" in capsys.readouterr().err
