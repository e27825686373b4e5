import pytest

from qafeatures.corpus import Example, read_labelled
from qafeatures.error_analysis import kinds
from qafeatures.error_analysis.kinds import Kind
from qafeatures.evaluation.predictions import Prediction
from qafeatures.evaluation.squad import DEFAULT_SCORER

PASSAGE = (
    "Oslo was quiet. In 1914-18 Dr. Ann Lee rowed the old red boat to Oslo. "
    "Bob Ray cooked in Bergen."
)


def judge(question, prediction):
    data = read_labelled([question])
    return kinds.judge(data.examples[0], data.records[0], prediction, DEFAULT_SCORER)


def example(*golds, passage=PASSAGE, question="Who rowed?"):
    start = passage.find(golds[0]) if golds else -1
    label = (start, start + len(golds[0])) if start >= 0 else None
    return Example("a", passage, question, answer_texts=golds, label=label)


@pytest.mark.parametrize(
    ("golds", "answer", "kind", "placed"),
    [
        (["Ann Lee"], "the ann lee!", None, None),
        (["Ann Lee", "Dr. Ann Lee"], "Dr. Ann Lee", None, None),
        ([], "", None, None),
        (["Ann Lee"], None, Kind.NO_PREDICTION, None),
        ([], None, Kind.NO_PREDICTION, None),
        (["Ann Lee"], " ", Kind.ABSTAINED, None),
        ([], "Bob Ray", Kind.ANSWERED, "Bob Ray"),
        ([], "a dog", Kind.ANSWERED, None),
        (["Ann Lee"], "The answer is Ann Lee.", Kind.NOT_IN_PASSAGE, None),
        (["Ann Lee"], "Berg", Kind.NOT_IN_PASSAGE, None),
        (["Ann Lee"], "Ann Lee rowed", Kind.TOO_LONG, "Ann Lee rowed"),
        (["Ann Lee"], '"LEE."', Kind.TOO_SHORT, "Lee"),
        (["1914-18"], "1914", Kind.TOO_SHORT, "1914"),
        (["1914"], "1914-18", Kind.TOO_LONG, "1914-18"),
        (["Bergen"], "Berg", Kind.NOT_IN_PASSAGE, None),
        (["boat", "old red boat to Oslo"], "red boat to Oslo", Kind.TOO_SHORT, "red boat to Oslo"),
        (["old red"], "red boat", Kind.SHIFTED, "red boat"),
        (["Ann Lee"], "1914", Kind.WRONG_SPAN, "1914"),
        (["Ann Lee"], "A red  boat", Kind.WRONG_SPAN, "red boat"),
        (["Ann Lee", "Bob Ray"], "Bergen", Kind.WRONG_SPAN, "Bergen"),
        (["Ann Lee"], "Bob Ray", Kind.WRONG_SENTENCE, "Bob Ray"),
        (["Ann Lee"], "quiet", Kind.WRONG_SENTENCE, "quiet"),
        (["Cy Orr"], "Bob Ray", Kind.GOLD_NOT_IN_PASSAGE, "Bob Ray"),
    ],
)
def test_kinds(golds, answer, kind, placed):
    outcome = judge(example(*golds), Prediction(answer))
    assert outcome.kind == kind
    assert (outcome.span and PASSAGE[slice(*outcome.span)]) == placed


@pytest.mark.parametrize(
    ("start", "kind"), [(0, Kind.WRONG_SENTENCE), (None, Kind.WRONG_SPAN), (3, Kind.WRONG_SPAN)]
)
def test_a_true_offset_settles_which_occurrence_was_meant(start, kind):
    asked = example("Ann Lee", question="Who rowed the boat?")
    assert judge(asked, Prediction("Oslo", start=start)).kind == kind


def test_a_part_of_the_gold_answer_is_placed_in_it():
    outcome = judge(example("boat to Oslo", question="What was quiet?"), Prediction("Oslo"))
    assert outcome.span[0] == PASSAGE.rindex("Oslo")


@pytest.mark.parametrize(
    ("answer", "kind"),
    [("小明", Kind.TOO_SHORT), ("北京", Kind.WRONG_SPAN), ("李华", Kind.WRONG_SENTENCE)],
)
def test_text_without_spaces(answer, kind):
    asked = example("王小明", passage="王小明住在北京。李华住在上海。")
    assert judge(asked, Prediction(answer)).kind == kind


@pytest.mark.parametrize(("answer", "kind"), [("Lee", Kind.TOO_SHORT), ("Bob", Kind.NO_PASSAGE)])
def test_a_gold_file_without_passages(answer, kind):
    assert judge(example("Ann Lee", passage=""), Prediction(answer)).kind == kind


@pytest.mark.parametrize("second", ["Oslo", "oslo."])
def test_every_gold_answers_place_counts(second):
    passage = "Oslo was quiet. Then it rained. Ann Lee rowed to Oslo."
    answers = {"text": ["Oslo", second], "answer_start": [0, passage.rindex("Oslo")]}
    judged = judge(
        {"context": passage, "question": "Where?", "answers": answers}, Prediction("Ann")
    )
    assert judged.kind == Kind.WRONG_SPAN
    assert judged.gold_span[0] == passage.rindex("Oslo")


@pytest.mark.parametrize(
    ("rest", "start", "kind"),
    [
        ("", None, Kind.NOT_IN_PASSAGE),
        (" The reply was violent.", None, Kind.WRONG_SENTENCE),
        (" The reply was violent.", 17, Kind.TOO_SHORT),
    ],
)
def test_an_answer_lies_inside_a_word_only_if_its_offset_says_so(rest, start, kind):
    asked = example("nonviolent", passage=f"The march was nonviolent.{rest}")
    assert judge(asked, Prediction("violent", start=start)).kind == kind
