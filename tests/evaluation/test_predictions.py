import pytest

from qafeatures.errors import UserError
from qafeatures.evaluation.predictions import Prediction, PredictionTable


def read_predictions(*arguments):
    return PredictionTable(*arguments).by_id


@pytest.fixture
def read(tmp_path):
    def read(text):
        path = tmp_path / "answers.json"
        path.write_bytes(text.encode())
        return read_predictions(path)

    return read


def test_the_official_layout(read):
    assert read('\ufeff{\n"a": "Oslo",\n"b": "",\n"c": 1907}') == {
        "a": Prediction("Oslo"),
        "b": Prediction(""),
        "c": Prediction("1907"),
    }


def test_an_official_file_may_have_a_question_called_id_or_answer(read):
    assert read('{"id": "Oslo", "b": ""}').keys() == {"id", "b"}
    assert read('{"answer": "Oslo", "b": ""}').keys() == {"answer", "b"}


def test_the_predictors_lines(read):
    assert read(
        '{"id": 8, "answer": "Oslo", "no_answer_probability": 0.25}\r\n\r\n'
        '{"id": "b", "error": "the passage is blank"}\n'
        '{"id": null, "error": "the line is unreadable"}\n'
        '{"id": 9, "answer": "", "no_answer_probability": null}\n'
    ) == {"8": Prediction("Oslo", 0.25), "b": Prediction(None), "9": Prediction("")}


@pytest.mark.parametrize(
    "text",
    [
        '{"id": "a", "answer": "Oslo"}',
        '{"id": "a", "best_span_str": "Oslo"}',
        '[{"id": "a", "prediction_text": "Oslo"}]',
    ],
)
def test_a_single_line_is_not_taken_for_the_official_layout(read, text):
    assert read(text) == {"a": Prediction("Oslo")}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"id": "a", "answer": "x"}\n{"id": "b", "ans', "line 2: not valid JSON"),
        ('{"id": "a", "question": "x"}\n{"id": "b"}', 'line 1: the line has neither "answer"'),
        ('{"id": null, "answer": "x"}', 'has no "id".*--use-dataset-reader'),
        ('{"answer": "x"}\n{"answer": "y"}', 'has no "id"'),
        ('{"id": "a", "answer": "x", "no_answer_probability": NaN}', "must be from 0 to 1"),
        ('{"version": "1.1", "data": []}', "the answer for 'data' must be text"),
        ('{"a": "Oslo", "b": "", "a": "Vik"}', "the key 'a' stands twice"),
        ('{"id": "a", "answer": "x", "answer": "y"}\n{}', "line 1: the key 'answer' of 'a'"),
        ('["Oslo"]', "expected a JSON object"),
    ],
)
def test_a_bad_file_is_refused_with_the_place_and_the_cause(read, text, message):
    with pytest.raises(UserError, match=rf"answers\.json.*{message}"):
        read(text)


@pytest.mark.parametrize(
    "text",
    [
        "Id,Predicted\na,Oslo\nb,\n",
        "Run 3\r\nanswer;prediction;question_id\r\nBergen;Oslo;a\r\nBergen;CANNOTANSWER;b\r\n",
        "id\tPredictionString\na\tOslo\nb\n",
        '{"a": [{"text": "Oslo", "probability": 0.6}, {"text": "Vik"}], "b": [{"text": ""}]}',
        '{"a": {"answer": "Oslo", "score": 0.6}, "b": []}',
        '[{"id": "a", "answer": ["Oslo", "Vik"]}, {"ID": "b", "Answer": [""]}]',
        '[[{"id": "a", "answer": ["Oslo"]}, {"id": "b", "answer": [""]}], [{"probability": [1]}]]',
    ],
)
def test_other_tools_predictions(tmp_path, text):
    (tmp_path / "answers").write_bytes(text.encode())
    assert read_predictions(tmp_path / "answers") == {"a": Prediction("Oslo"), "b": Prediction("")}


def test_a_sheet_may_print_ranked_candidates(tmp_path):
    path = tmp_path / "answers.tsv"
    cells = ["['Oslo', 'Vik']", "{'answer': 'Oslo', 'score': 0.9}", "[]", "[1, 2]"]
    path.write_text("id\tanswer\n" + "".join(f"{n}\t{cell}\n" for n, cell in enumerate(cells)))
    assert [each.answer for each in read_predictions(path).values()] == [
        "Oslo",
        "Oslo",
        "",
        "[1, 2]",
    ]


def test_a_sheet_of_predictions_has_probabilities_and_faults(tmp_path):
    path = tmp_path / "answers.csv"
    path.write_text("id,answer,no_answer_probability\na,Oslo,0.25\nb,,\n")
    assert read_predictions(path) == {"a": Prediction("Oslo", 0.25), "b": Prediction("")}
    for text, message in [("a,Oslo", "no row names"), ("id,answer\na,Oslo, Norway", "line 2: put")]:
        path.write_text(text)
        with pytest.raises(UserError, match=message):
            read_predictions(path)


def test_a_sheets_columns_may_be_named(tmp_path):
    path = tmp_path / "answers.csv"
    path.write_text("Row Key;answer;picked;sure\na;Vik;Oslo;0,5\nb;Vik;#REF!;high\n")
    assert read_predictions(path, {"id": "row_key", "answer": "picked", "confidence": "sure"}) == {
        "a": Prediction("Oslo", confidence=0.5),
        "b": Prediction(None),
    }


def test_a_sheet_keeps_the_mark_on_a_training_question(tmp_path):
    (tmp_path / "answers.csv").write_text("ID,Answer,Trained On\na,Oslo,TRUE\nb,Vik,\n")
    lines = read_predictions(tmp_path / "answers.csv").values()
    assert [line.trained_on for line in lines] == [True, False]


def test_a_lines_start_is_kept_if_it_is_a_number(read):
    lines = '{"id": 1, "answer": "Oslo", "start": 7}\n{"id": 2, "answer": "Oslo", "start": "x"}'
    assert [line.start for line in read(lines).values()] == [7, None]
