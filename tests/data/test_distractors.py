import json

import pytest
import torch
from allennlp.common import Params
from allennlp.data import DataLoader

from qafeatures.errors import SetupError
from tests.tiny import Built, read_lines, train, write_questions

FERRY = "Ann Lee rowed the ferry to Skarn."
ROWS = [
    (FERRY, "Who rowed the ferry?", "Ann Lee"),
    ("Bob Ray painted the ferry at night, and then he went home.", "When was it painted?", "night"),
    ("Figs are sold by Ivo.", "Who sells figs?", "Ivo"),
    ("Ann Lee rowed the ferry back.", "Who rowed back?", "Ann Lee"),
]
STILL = {"model.text_field_embedder.dropout": 0}


def questions(path, titles):
    write_questions(path, ROWS)
    pairs = zip(read_lines(path), titles, strict=True)
    path.write_text("".join(json.dumps(line | {"title": title}) + "\n" for line, title in pairs))
    return str(path)


def batch_of(built, path, **keys):
    keys = Params({"type": "distractors", "quiet": True, **keys})
    loader = DataLoader.from_params(keys, reader=built.reader, data_path=path)
    loader.index_with(built.vocab)
    (batch,) = loader
    return batch


@pytest.fixture(scope="module", params=["bidaf/exact_match", "fastqa/weissenborn"])
def built(request):
    return Built(request.param, STILL)


def test_a_distractor_is_the_nearest_passage_of_the_document_that_lacks_the_answer(built, tmp_path):
    batch = batch_of(built, questions(tmp_path / "data.jsonl", "aaba"), among=1)
    others = batch["distractors"]
    rows = zip(batch["metadata"], others["metadata"], others["present"], strict=True)
    found = {own.example.question: other.example.passage for own, other, has in rows if has}
    assert found["Who rowed the ferry?"] == found["Who rowed back?"] == ROWS[1][0]
    assert "Who sells figs?" not in found


def test_the_loss_is_that_of_one_softmax_over_both_passages(built, tmp_path):
    model, batch = built.model, batch_of(built, questions(tmp_path / "data.jsonl", "aaba"))
    others = dict(batch.pop("distractors"))
    shared, alone = model(**batch, distractors=others), model(**batch)
    present, null = others.pop("present"), int(model.null_token)
    rival, expected = model(**others), alone["loss"]
    for side in ["start"] if model.conditional_end else ["start", "end"]:
        own, gold = alone[f"span_{side}_logits"], batch[f"span_{side}"] + null
        both = torch.cat([own, rival[f"span_{side}_logits"][:, null:]], dim=1)
        lost = own.log_softmax(1).gather(1, gold) - both.log_softmax(1).gather(1, gold)
        expected = expected + (lost[:, 0] * present).mean()
    assert shared["loss"] > alone["loss"]
    torch.testing.assert_close(shared["loss"], expected)


def test_a_config_trains_with_it(tmp_path):
    data = questions(tmp_path / "data.jsonl", "aaaa")
    keys = {"train_data_path": data, "data_loader.type": "distractors"}
    run = train("bidaf/exact_match", tmp_path / "run", keys)
    assert read_lines(run / "curve.jsonl")[-1]["examples"] == len(ROWS)


def test_a_file_with_no_second_passage_in_any_document_is_refused(built, tmp_path):
    with pytest.raises(SetupError, match="the same title"):
        batch_of(built, questions(tmp_path / "data.jsonl", "abcd"))
