import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qafeatures.corpus import ValueSpan, limits, summarize
from qafeatures.corpus.checking import check_records
from qafeatures.corpus.example import Record
from qafeatures.corpus.writing import squad_layout

PASSAGE = "Mara lit the lamp in 1907."
LAMP = {"text": "lamp", "answer_start": 13}
ABSENT = {"text": "torch", "answer_start": 13}

seeded = settings(derandomize=True, max_examples=150, deadline=None, database=None)
junk = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-2, 30)
    | st.floats()
    | st.sampled_from(["", " ", "lamp", PASSAGE, "\ud83d", "true"]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["text", "answer_start", "f"]), inner, max_size=2)
    ),
    max_leaves=5,
)


def record(**fields):
    return Record(**{"id": "q", "passage": PASSAGE, "question": "What?", "answers": []} | fields)


def check(**fields):
    return check_records([record(**fields)])[0]


@pytest.mark.parametrize(
    "fields",
    [
        {"answers": []},
        {"answers": {"text": [], "answer_start": []}},
        {"answers": None, "is_impossible": True},
        {"answers": [{"text": "", "answer_start": 0}], "is_impossible": "TRUE"},
        {"answers": {"text": [""], "answer_start": [-1]}},
    ],
)
def test_ways_to_say_unanswerable(fields):
    example = check(**fields)
    assert (example.label, example.answer_texts, example.rejection) == (None, (), None)


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"answers": None}, 'named "answers"'),
        ({"answers": [ABSENT]}, "'torch' is not in the passage"),
        ({"answers": [{"text": "", "answer_start": 4}]}, "text is empty"),
        ({"answers": [{"text": "", "answer_start": "#REF!"}]}, "text is empty"),
        ({"answers": [{"answer_start": 4}]}, 'needs a "text"'),
        ({"answers": {"text": [], "answer_start": [4]}}, "0 texts but 1 offsets"),
        ({"is_impossible": False}, "is false, but there is no answer"),
        ({"answers": [LAMP], "is_impossible": True}, "is true, but there is an answer"),
        ({"is_impossible": "maybe"}, "must be true or false"),
    ],
)
def test_a_broken_label_is_rejected_and_not_unanswerable(fields, reason):
    example = check(**fields)
    assert reason in example.rejection
    assert (example.label, example.error) == (None, None)
    assert summarize([example]).unanswerable == 0


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"passage": " \n"}, "passage is blank"),
        ({"passage": ["a"]}, "passage must be text"),
        ({"passage": "half \ud83d"}, "character 5 is a lone surrogate"),
        ({"passage": "a" * (limits.MAX_PASSAGE_CHARACTERS + 1)}, "over the limit"),
        ({"question": None}, "question is missing"),
        ({"question": "a" * (limits.MAX_QUESTION_CHARACTERS + 1)}, "over the limit"),
        ({"features": {"f": [[0, 99]]}}, "start < end <= 26"),
    ],
)
def test_a_question_that_no_model_can_answer_keeps_its_gold(fields, cause):
    example = check(answers=[LAMP], **fields)
    assert cause in example.error
    assert (example.rejection, example.label) == (example.error, None)
    assert example.answer_texts == ("lamp",)


def test_padding_does_not_count_against_the_question_limit():
    assert check(question=" " * 30_000 + "What?").question == "What?"


@pytest.mark.parametrize("offset", [21, 21.0, "21", " 21 ", "21.0", "21,00", "2.1E+01", None])
def test_numbers_as_they_are_exported(offset):
    example = check(answers=[{"text": 1907, "answer_start": offset}])
    assert (example.label, example.repaired) == ((21, 25), False)


@pytest.mark.parametrize("offset", ["1,021", "1.021", "1 021"])
def test_an_offset_with_a_thousands_separator(offset):
    example = check(passage=" " * 1000 + PASSAGE, answers=[{"text": 1907, "answer_start": offset}])
    assert (example.label, example.repaired) == ((1021, 1025), False)


@pytest.mark.parametrize("offset", ["#REF!", "n/a", float("inf"), 2.5, [1]])
def test_an_unreadable_offset_is_repaired_from_the_text(offset):
    example = check(answers=[{"text": "lamp", "answer_start": offset}])
    assert (example.label, example.repaired) == ((13, 17), True)


def test_a_later_answer_stands_in_for_a_broken_first_one():
    example = check(answers=[ABSENT, LAMP])
    assert (example.label, example.repaired, example.rejection) == ((13, 17), True, None)
    assert example.answer_texts == ("torch", "lamp")


def test_scoring_uses_the_passages_spelling():
    assert check(passage="It is Ada’s.", answers=["Ada's"]).answer_texts == ("Ada’s",)


def test_repeated_ids_get_suffixes_that_no_other_question_has():
    examples = check_records([record(id=name) for name in ("a", "a", "a#2", 8, "8", "a")])
    assert [example.id for example in examples] == ["a", "a#3", "a#2", 8, "8#2", "a#4"]
    assert "Repeated ids: 3" in summarize(examples).describe()


def test_a_generated_id_depends_on_the_content_alone():
    first, second = record(id=None, question="Café?"), record(id=" ", question="Who?")
    ids = [example.id for example in check_records([first, second])]
    assert [example.id for example in check_records([second, first])] == ids[::-1]
    assert check(id=float("nan"), question="Cafe\u0301? ").id == ids[0] != ids[1]


def test_a_rejection_under_a_generated_id_quotes_the_question():
    assert "'What?'" in check(id=None, answers=[ABSENT]).rejection


def test_a_questions_features_add_to_and_replace_its_passages():
    example = check(
        passage_features={"name": [[0, 4]], "hint": [[5, 8]]}, features='{"hint": [[13, 17, 0.5]]}'
    )
    assert example.features == {"name": (ValueSpan(0, 4, 1),), "hint": (ValueSpan(13, 17, 0.5),)}


@seeded
@given(st.sampled_from(["lamp", " lamp", "a", "", "torch"]), st.integers(-2, 26), st.booleans())
def test_the_short_cut_for_one_answer_equals_the_full_check(text, offset, impossible):
    assert check(answers=[{"text": text, "answer_start": offset}], is_impossible=impossible) == (
        check(answers={"text": [text], "answer_start": [offset]}, is_impossible=impossible)
    )


@seeded
@given(
    st.dictionaries(
        st.sampled_from(
            ["id", "passage", "question", "title", "answers", "is_impossible", "features"]
        ),
        junk,
        max_size=3,
    )
)
def test_any_record_gives_a_safe_example_that_survives_being_written(fields):
    original = record(**fields)
    [example] = check_records([original])
    texts = [example.id, example.passage, example.question, example.document, example.rejection]
    assert json.dumps([*texts, example.answer_texts], ensure_ascii=False, allow_nan=False).encode()

    [paragraph] = squad_layout([(original, example)])["data"][0]["paragraphs"]
    qa = json.loads(json.dumps(paragraph["qas"][0]))
    again = check(passage=paragraph["context"], **{"answers": None} | qa)
    assert (again.label, again.answer_texts) == (example.label, example.answer_texts)
    assert (again.features, bool(again.rejection)) == (example.features, bool(example.rejection))
