"""Every built-in function, on one passage, against the words that it should mark."""

import zlib

import numpy as np
import pytest

from qafeatures.corpus import Example
from qafeatures.features.base import PlainVocabulary, checked_values, count_all
from qafeatures.features.finding import library_functions
from qafeatures.features.function import FunctionFeature
from qafeatures.text import annotated
from qafeatures.text.annotated import LAYERS
from qafeatures.text.pair import Preparer
from qafeatures.text.pipelines import PipelineVectors
from qafeatures.text.tagger import SpacyTagger
from qafeatures.text.wordnet import synonyms
from tests.tiny import require_nltk

PASSAGE = "Ann sold the old boat to Bob in 1961. The boat never sailed after 1970."
SOLD = "Who sold the boat?"
PREPARE = Preparer(SpacyTagger(), LAYERS)

FLAGS = [
    ("exact_match", SOLD, "sold the boat boat"),
    ("uncased_match", SOLD, "sold the boat The boat"),
    ("lemma_match", "Who sells boats?", "sold boat boat"),
    ("stem_match", "Who sails boats?", "boat boat sailed"),
    ("content_match", SOLD, "sold boat boat"),
    ("bigram_match", SOLD, "sold the The boat"),
    ("synonym_match", "Was the boat older or aged?", "old"),
    ("between_matches", SOLD, "the old"),
    ("after_question_end", "Whom was it sold to?", "Bob in 1961"),
    ("best_sentence", "What never sailed?", "The boat never sailed after 1970 ."),
    ("negated_match", SOLD, "boat"),
    ("negated_match", "Who never sold a boat?", "sold boat"),
    ("parse_neighbour", "Who sailed?", "boat never after ."),
    ("under_matched_verb", "Who sails?", "The boat never after 1970 ."),
    ("same_role", SOLD, "Ann boat"),
    ("in_noun_chunk", SOLD, "Ann the old boat Bob The boat"),
    ("entity_fit", SOLD, "Ann Bob"),
    ("entity_fit", "In what year was it sold?", "1961 1970"),
    ("number_fit", "When was it sold?", "1961 1970"),
    ("number_fit", SOLD, ""),
    ("other_number", "Who sold it in 1961?", "1970"),
    ("other_number", SOLD, ""),
    ("new_name", "Who bought it from Ann?", "Bob"),
    ("focus_match", "Which boat was sold?", "boat boat"),
    ("noun_or_number", SOLD, "Ann boat Bob 1961 boat 1970"),
    ("in_entity", SOLD, "Ann Bob 1961 1970"),
    ("stop_word", SOLD, "the to in The never after"),
]
#: The values of "Ann sold the old boat", as `show` prints them.
VALUES = {
    "unique_match": "0, 1, 0.5, 0, 0.5",
    "match_closeness": "0.5, 1, 0.5, 0.5, 1",
    "match_density": "1, 1, 1, 1, 1",
    "sentence_matches": "1, 1, 1, 1, 1",
    "vector_match": "0, 1, 0, 0, 1",
    # Ranks 7, 3, 1, 8 and 2 of 16, so "Ann" has log 7 / log 17.
    "rarity": "0.687, 0.388, 0, 0.734, 0.245",
    "rare_match": "0, 0.388, 0, 0, 0.245",
    "term_frequency": "0.0588, 0.0588, 0.118, 0.0588, 0.118",
    "position": "0 0, 0.0588 0.1, 0.118 0.2, 0.176 0.3, 0.235 0.4",
    "chunk_edges": "1 1, 0 0, 1 0, 0 0, 0 1",
    "relation": "nsubj, ROOT, det, amod, dobj",
    "pos": "NNP, VBD, DT, JJ, NN",
    "coarse_tag": "PROPN, VERB, DET, ADJ, NOUN",
    "entity": "PERSON, O, O, O, O",
    "shape": "Xxx, xxxx, xxx, xxx, xxxx",
}


class UnrelatedVectors(PipelineVectors):
    def __init__(self):
        self.table = 3 * np.eye(997, dtype=np.float32)

    def _row(self, word):
        return zlib.crc32(word.encode()) % 997


@pytest.fixture(autouse=True)
def vectors(monkeypatch):
    table = UnrelatedVectors()
    monkeypatch.setattr(annotated, "pipeline_vectors", lambda: table)


def shown(name, question, passage=PASSAGE):
    if name == "synonym_match":
        require_nltk()
    feature = FunctionFeature(name)
    pair = PREPARE([(0, Example(0, passage, question))])[0].pair
    vocabulary = PlainVocabulary.from_counts(count_all([feature], [pair]))
    checked_values(feature, pair.question, pair, vocabulary)
    values = checked_values(feature, pair.passage, pair, vocabulary)
    return list(zip(pair.passage.words, feature.display(values, vocabulary), strict=True))


@pytest.mark.parametrize(("name", "question", "marked"), FLAGS)
def test_flags(name, question, marked):
    assert " ".join(word for word, value in shown(name, question) if value == "1") == marked


@pytest.mark.parametrize("name", VALUES)
def test_other_values(name):
    assert ", ".join(value for _, value in shown(name, SOLD)[:5]) == VALUES[name]


def test_noise_differs_by_question_and_not_by_call():
    assert shown("noise", SOLD) == shown("noise", SOLD) != shown("noise", "Who?")


def test_a_synonym_is_found_from_any_form_of_a_word():
    require_nltk()
    assert "purchase" in synonyms("bought")


def test_each_has_a_description():
    assert all(each.__doc__ for each in library_functions().values())


def test_each_is_tested_above():
    assert {row[0] for row in FLAGS} | {*VALUES, "noise"} == library_functions().keys()


@pytest.mark.parametrize("name", library_functions())
@pytest.mark.parametrize("text", ["?", "the", "7", "我"])
def test_texts_of_one_odd_token(name, text):
    assert len(shown(name, text, text)) == 1
    assert len(shown(name, text)) == 17
