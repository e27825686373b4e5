import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qafeatures.text.annotated import AnnotatedText
from qafeatures.text.pair import Normalization
from qafeatures.text.tokenizer import PipelineTokenizer, tokenize


def annotated(text):
    return AnnotatedText.from_offsets(text, tokenize(text))


@pytest.mark.parametrize(
    "sentences",
    [
        ["Ann rowed.", "Did Bo?", "No!", "1902 was dry"],
        [
            "Dr. Lee of St. Ives met J. R. Hall in the U.S. Senate.",
            "It cost $3.50, or approx. two.",
        ],
        ['"Go home."', "(He went.)", '"Why?" she asked.'],
        ["It was built by Ines Varga.[3][citation needed]", "Colm bought it. [4]", "It fell."],
        ["A heading\r\n", "A line that\nis wrapped."],
        ["It is 3 km² of fen.¹²", "It floods."],
        ["ann rowed .", "bo swam ."],
        ["यह घर है।", "वह नदी है।"],
    ],
)
def test_sentences(sentences):
    text = annotated(("\r\n" if "\n" in sentences[0] else " ").join(sentences))
    found = [text.offsets[each] for each in text.sentences]
    assert [text.text[each[0, 0] : each[-1, 1]] for each in found] == [s.strip() for s in sentences]


def test_chinese_sentences_need_no_spaces():
    string = "他说：“走吧。”“好！”船开了。"
    text = AnnotatedText.from_offsets(string, PipelineTokenizer("blank:zh")(string))
    found = ["".join(text.words[each]) for each in text.sentences]
    assert found == ["他说：“走吧。”", "“好！”", "船开了。"]


def test_sentences_outlast_the_loss_of_case_and_punctuation():
    text = Normalization(lowercase=True, drop_punctuation=True)(annotated("Mr. Lee ran. Bo swam."))
    words = [list(text.words[each]) for each in text.sentences]
    assert words == [["mr.", "lee", "ran"], ["bo", "swam"]]


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.text('aB .?\n[]")。'))
def test_each_token_is_in_one_sentence(string):
    text = annotated(string)
    sentences = [text.words[each] for each in text.sentences]
    assert all(sentences)
    assert sum(sentences, ()) == text.words
