import pytest
from allennlp.models import load_archive
from allennlp.predictors import Predictor

from qafeatures.data.built_in import FunctionIndexer
from qafeatures.data.reader import QuestionReader
from qafeatures.errors import SetupError
from tests.data.test_reader import labels, make_reader
from tests.tiny import PRETRAINED, Built, train, write_questions

CHINESE = [
    ("河上的渡船是李明开的，每天往返六次。", "渡船是谁开的？", "李明"),
    ("河上的渡船是李明开的，每天往返六次。", "渡船每天往返几次？", "六次"),
]


def test_training_counts_the_answers_that_tokens_cannot_cut_out(tmp_path, capsys):
    path = write_questions(tmp_path / "q.jsonl", [*CHINESE, ('"Go!" said Bo.', "What?", '"Go!"')])
    list(make_reader(drop_punctuation=True).read(path))
    report = capsys.readouterr().err
    assert "cannot cut out: 2." in report
    assert 'dataset_reader.tokenizer by language, such as "blank:zh"' in report
    found = labels(make_reader(tokenizer="blank:zh").read(path))
    assert [found["q0"], found["q1"]] == ["李 明", "六 次"]
    assert "cannot cut out" not in capsys.readouterr().err


def test_an_archive_keeps_its_tokenizer(tmp_path):
    path = write_questions(tmp_path / "q.jsonl", CHINESE)
    keys = {"train_data_path": path, "dataset_reader.tokenizer": "blank:zh", PRETRAINED: None}
    archive = load_archive(train("bidaf/exact_match", tmp_path / "run", keys) / "model.tar.gz")
    predictor = Predictor.from_archive(archive, extra_args={"threshold": 1, "top_k": 3})
    answers = predictor.predict("谁？", "李明来" * 9)["top_answers"]
    assert len(answers) > 1  # which could not be if the passage were one token


def test_one_cache_keeps_the_tags_of_two_tokenizers_apart(tmp_path):
    path = write_questions(tmp_path / "q.jsonl", [("Ask Lee.[3] Now", "Whom?", "Lee")])
    for tokenizer, label, tokens in (None, "Lee.[3", 4), ("blank:en", "Lee", 7):
        (instance,) = make_reader(tokenizer=tokenizer, layers=["tag"]).read(path)
        assert labels([instance]) == {"q0": label}
        assert len(instance["passage"].text.layers["tag"]) == tokens


def test_the_quick_start_cuts_footnote_marks_from_words():
    reader = Built("quickstart", {"model.text_field_embedder.hidden_size": 20}).reader
    assert "Lee" in reader.text_to_instance("Whom?", "Ask Lee.[3]")["passage"].text.words


def test_an_english_tagger_is_refused_for_another_language():
    with pytest.raises(SetupError, match='language "zh", but the annotator is for "en"'):
        QuestionReader({"pos": FunctionIndexer("pos")}, tokenizer="blank:zh")
