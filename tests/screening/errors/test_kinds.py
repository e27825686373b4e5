import pytest

from qafeatures.corpus import Example
from qafeatures.evaluation.predictions import Prediction
from qafeatures.screening.errors.kinds import Kind, judge

PASSAGE = (
    "Oslo was quiet. In 1914-18 Dr. Ann Lee rowed the old red boat to Oslo. "
    "Bob Ray cooked in Bergen."
)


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
        (["Bergen"], "Berg", Kind.TOO_SHORT, "Berg"),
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
