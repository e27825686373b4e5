import gzip
import random
from threading import Thread, current_thread

import pytest
from allennlp.common import Params
from allennlp.common.tqdm import Tqdm
from allennlp.data import DatasetReader, Vocabulary

from qafeatures.data.fields import NO_SPAN, metadata_of
from qafeatures.data.selection import NOT_DRAWN, REJECTED
from qafeatures.errors import SetupError
from qafeatures.text import tokenizer
from tests.tiny import DATA, ROOT, config, write_questions


def make_reader(**keys):
    base = config("bidaf/exact_match")["dataset_reader"].params
    return DatasetReader.from_params(Params(base | keys).duplicate())


def labels(instances):
    """Each id's label, in words."""
    found = {}
    for instance in instances:
        start, end = (instance[f"span_{side}"].sequence_index for side in ("start", "end"))
        words = None if start == NO_SPAN else instance["passage"].text.words[start : end + 1]
        found[instance["metadata"]["id"]] = words and " ".join(words)
    return found


def test_reads_plain_and_gzipped_files_alike(tmp_path):
    (tmp_path / "q.json.gz").write_bytes(gzip.compress(DATA.read_bytes()))
    found = labels(make_reader().read(DATA))
    assert len(found) == 15
    assert [found[key] for key in ("f2", "f5", "f9")] == ["Ines Marr", None, "small red apples"]
    assert labels(make_reader().read(tmp_path / "q.json.gz")) == found


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("spaces.json", {"a": "Tromso", "b": "cold"}),
        ("crlf-offsets.json", {"a": "Bergen"}),
        ("inside-token.json", {"a": "1854–1855"}),
        ("bad-labels.json", {"good": "1932", "none": None}),
        ("hub-layout.jsonl", {"a": "1914", "b": None}),
    ],
)
def test_the_reference_files_token_labels(name, expected):
    path = ROOT.parent / "shared" / "inputs" / name
    if not path.exists():
        pytest.skip("the reference files are not beside the checkout")
    assert labels(make_reader().read(path)) == expected


MIXED = [
    ("Ann rowed home.", "Who rowed?", "Ann"),
    ("Ann rowed home. " * 9, "Who rowed?", "Ann"),
    ("Ann rowed home.", "Who was it that rowed all the way home?", "Ann"),
    ("Ann rowed home.", "What happened?", "Ann rowed home"),
    ("Ann rowed home.", "Who sailed?", "Bo"),
    (" ", "Who rowed?", None),
]


def test_training_counts_what_it_leaves_out(tmp_path, capsys):
    limits = {"max_passage_tokens": 20, "max_question_tokens": 5, "max_answer_tokens": 2}
    instances = make_reader(filters=limits).read(write_questions(tmp_path / "q.jsonl", MIXED))
    assert labels(instances) == {"q0": "Ann"}
    report = capsys.readouterr().err
    for part in ("Training on 1 ", "1: passage over 20", "1: question over 5", "1: answer over 2"):
        assert report.count(part) == 1
    assert "q4" in report


def test_a_file_with_nothing_left_is_refused_with_the_reasons(tmp_path):
    path = write_questions(tmp_path / "q.jsonl", MIXED[:1])
    with pytest.raises(SetupError, match='Left out: 1 for "passage over 1 tokens'):
        make_reader(filters={"max_passage_tokens": 1}).selection(path)


@pytest.mark.parametrize(("ratio", "kept"), [(1.5, 6), (10, 20)])
def test_answerable_questions_can_be_thinned_to_a_ratio(ratio, kept, tmp_path, capsys):
    rows = [("Ann rowed.", f"Who {n}?", "Ann" if n >= 4 else None) for n in range(24)]
    path = write_questions(tmp_path / "q.jsonl", [*rows, ("Ann rowed.", "Who?", "Bo")])
    filters = {"answerable_per_unanswerable": ratio}
    first, second = (labels(make_reader(filters=filters).read(path)) for _ in range(2))
    assert first == second
    assert list(first.values()) == [None] * 4 + ["Ann"] * kept
    assert ("left out 14: answerable" in capsys.readouterr().err) == (kept < 20)


@pytest.mark.parametrize(("ratio", "kept"), [(2, ["Ann"] * 2), (4, ["Bo"] + ["Ann"] * 3)])
def test_thinning_can_favour_the_unanswerable_questions_passages(ratio, kept, tmp_path):
    rows = [("Bo swam.", f"Who {n}?", "Bo") for n in range(20)]
    rows += [("Ann rowed.", f"Who {n}?", "Ann" if n < 3 else None) for n in range(4)]
    reader = make_reader(
        filters={"answerable_per_unanswerable": ratio, "same_passages_first": True}
    )
    chosen = labels(reader.read(write_questions(tmp_path / "q.jsonl", rows)))
    assert list(chosen.values()) == [*kept, None]


def test_evaluation_keeps_every_question(tmp_path):
    reader = make_reader(evaluation=True, filters=None)
    instances = list(reader.read(write_questions(tmp_path / "q.jsonl", MIXED)))
    assert [bool(metadata_of(each).example.error) for each in instances] == [False] * 5 + [True]


def test_stops_when_nothing_is_usable(tmp_path):
    with pytest.raises(SetupError, match="No question"):
        list(make_reader().read(write_questions(tmp_path / "q.jsonl", MIXED[4:])))


def test_a_selection_accounts_for_every_question_and_tags_none(tmp_path, capsys, monkeypatch):
    path = write_questions(tmp_path / "q.jsonl", [*MIXED, MIXED[0], MIXED[0]])
    reader = make_reader(filters={"max_passage_tokens": 20}, layers=["tag"])
    with monkeypatch.context() as patch:
        patch.setattr(reader.annotator, "tag", None)
        selection = reader.selection(path)
    assert capsys.readouterr().err == ""
    assert (selection.questions, selection.used) == (8, 5)
    too_long = "passage over 20 tokens (filters.max_passage_tokens)"
    assert list(selection.left_out.items()) == [(REJECTED, 2), (too_long, 1)]
    assert [metadata_of(each).position for each in reader.read(path)] == list(selection.positions)
    assert make_reader(max_instances=2).selection(path).left_out == {NOT_DRAWN: 4, REJECTED: 2}
    assert make_reader(evaluation=True, filters=None).selection(path).used == 8


def test_a_seed_draws_the_released_samples_each_inside_the_next():
    order = list(range(15))
    random.Random(7).shuffle(order)
    for size in (3, 9):
        for keys in {}, {"evaluation": True, "filters": None}:
            selection = make_reader(max_instances=size, sample_seed=7, **keys).selection(DATA)
            assert list(selection.positions) == sorted(order[:size])


def test_a_file_without_gold_answers_serves_only_for_prediction(tmp_path):
    path = tmp_path / "q.jsonl"
    path.write_text('{"id": "a", "passage": "Ann rowed.", "question": "Who rowed?"}\n')
    training, evaluation = make_reader(), make_reader(evaluation=True, filters=None)
    for use in training.selection, evaluation.selection, lambda path: list(training.read(path)):
        with pytest.raises(SetupError, match="no gold answers"):
            use(path)
    assert labels(evaluation.read(path)) == {"a": None}


def test_tagging_shows_its_progress_out_of_a_total(monkeypatch):
    bars, make_bar = [], Tqdm.tqdm
    monkeypatch.setattr(Tqdm, "tqdm", lambda *a, **k: bars.append(make_bar(*a, **k)) or bars[-1])
    list(make_reader(layers=["tag"]).read(DATA))
    assert (bars[-1].desc, bars[-1].n, bars[-1].total) == ("tagging", 15, 15)


def test_max_instances_draws_across_the_file_unless_told_not_to():
    drawn = list(labels(make_reader(max_instances=5).read(DATA)))
    first = list(labels(make_reader(max_instances=5, sample_seed=None).read(DATA)))
    assert first == ["f1", "f2", "f3", "f4", "f5"] != drawn
    assert len(drawn) == 5
    assert drawn == list(labels(make_reader(max_instances=5).read(DATA)))


def test_a_passage_is_tokenised_counted_and_indexed_once(monkeypatch):
    seen, tokenize = [], tokenizer.tokenize
    monkeypatch.setattr(tokenizer, "tokenize", lambda text: seen.append(text) or tokenize(text))
    instances = list(make_reader(cache=False).read(DATA))
    assert len(seen) == len(set(seen)) == 15 + 4
    vocab = Vocabulary.from_instances(instances)
    assert vocab._retained_counter["tokens"]["Vela"] == 1
    for instance in instances:
        instance.index_fields(vocab)
    first, second = (each["passage"]._indexed_tokens["tokens"]["tokens"] for each in instances[:2])
    assert first is second


def test_two_threads_can_ask_one_reader(monkeypatch):
    reader = make_reader()
    reader.text_to_instance("Who rowed?", "Ann rowed.")
    other = Thread(target=reader.text_to_instance, args=("Who swam?", "Bo swam."))
    annotate = reader.annotator.annotate

    def interrupted(*arguments):
        if current_thread() is not other:
            other.start()
            other.join(0.2)
        return annotate(*arguments)

    monkeypatch.setattr(reader.annotator, "annotate", interrupted)
    instance = reader.text_to_instance("Did Ann row?", "Ann rowed.")
    other.join()
    assert instance["passage"].text.words == ("Ann", "rowed", ".")


def test_lowercasing_and_dropping_punctuation_keep_the_offsets(tmp_path):
    rows = [('"Well," said Ann Lee.', "Who spoke?", "Ann Lee."), ("Go!", "What mark?", "!")]
    reader = make_reader(lowercase=True, drop_punctuation=True)
    (instance,) = reader.read(write_questions(tmp_path / "q.jsonl", rows))
    assert labels([instance]) == {"q0": "ann lee"}
    assert instance["metadata"]["token_offsets"] == [[1, 5], [8, 12], [13, 16], [17, 20]]
