import json
from math import exp

import pytest

from qafeatures.corpus import Example, read_labelled
from qafeatures.correcting.candidates import read_ranked
from qafeatures.errors import UserError
from qafeatures.evaluation.predictions import PredictionTable

PASSAGE = "Ann met Anna. Then Ann Lee\nrowed home."
DATA = read_labelled([Example(7, PASSAGE, "Who rowed?", answer_texts=("Ann",), label=(19, 22))])


def read(tmp_path, *values, encoding="utf-8"):
    path = tmp_path / "ranked.json"
    path.write_text("\r\n".join(map(json.dumps, values)), encoding=encoding)
    (found,) = read_ranked(PredictionTable(path), DATA)
    return found


def entry(text, probability, start_logit=None):
    return {"text": text, "probability": probability, "start_logit": start_logit}


def test_a_repeated_text_is_placed_by_the_logit_that_it_shares(tmp_path):
    entries = [entry("met", 0.4), entry("Ann", 0.3, 2.5), entry("Ann Lee rowed", 0.1, 2.5)]
    found = read(tmp_path, {"7": [*entries, entry("", 0.15), entry("Bob", 0.05)]})
    assert found.offsets.tolist() == [[4, 7], [19, 22], [19, 32]]
    assert exp(found.log_no_answer) == pytest.approx(0.15)


def test_otherwise_it_is_the_whole_word_nearest_to_the_likeliest(tmp_path):
    found = read(tmp_path, {"7": [entry("Ann", 0.2), entry("Anna", 0.8)]}, encoding="utf-8-sig")
    assert found.offsets.tolist() == [[8, 12], [0, 3]]


def test_our_lines_keep_their_offsets(tmp_path):
    spans = [{"answer": "Ann", "start": 19, "end": 22, "score": 0.6}]
    line = {"id": 7, "answer": "Ann", "no_answer_probability": 0.25, "top_answers": spans}
    found = read(tmp_path, line, {"id": 8, "error": "the passage is blank"})
    assert found.offsets.tolist() == [[19, 22]]


def test_candidates_in_lower_case_or_respaced_are_found(tmp_path):
    found = read(tmp_path, {"7": [entry("ann lee", 0.5), entry("anna . then", 0.3)]})
    assert [PASSAGE[slice(*span)] for span in found.offsets] == ["Ann Lee", "Anna. Then"]


def test_a_list_without_ids_goes_with_the_questions_in_order():
    lists = [[{"answer": "Ann", "start": 19, "score": 0.6}]]
    (found,) = read_ranked(PredictionTable(lists, questions=DATA.examples), DATA)
    assert found.offsets.tolist() == [[19, 22]]


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ([{"7": "Ann"}], "not ranked candidates.*qafeatures errors"),
        ([{"id": 7, "answer": "Ann"}], "not ranked candidates"),
        ([{"7": [{"text": "Ann", "probability": 7.5}]}], "probability from 0 to 1"),
        ([{"8": [entry("Ann", 1)]}], "no candidates for 1 of the 1 questions, such as 7"),
        ([{"id": 7, "answer": [entry(x, 1)]} for x in ("Ann", "Lee")], "the id '7' has two"),
    ],
)
def test_refusals(tmp_path, values, cause):
    with pytest.raises(UserError, match=cause):
        read(tmp_path, *values)
