"""Where does the word stand in the parse? A token's head is the one that it depends on."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from qafeatures.features.library.answer_types import WH_WORDS
from qafeatures.features.library.matching import content_match
from qafeatures.text.annotated import AnnotatedText


def parse_neighbour(passage: AnnotatedText, question: AnnotatedText) -> NDArray:
    """The word is the head or a child of a content match."""
    matches, heads = content_match(passage, question), np.array(passage.layers["head"])
    has_head = heads != np.arange(len(passage))
    values = matches[heads] & has_head
    values[heads[matches & has_head]] = True
    return values


def under_matched_verb(passage: AnnotatedText, question: AnnotatedText, steps: int = 4) -> NDArray:
    """The word lies at most four steps under a verb whose lemma is in the question."""
    asked = set(question.layers["lemma"])
    tokens = zip(passage.layers["coarse_tag"], passage.layers["lemma"], strict=True)
    verbs = np.array([tag == "VERB" and lemma in asked for tag, lemma in tokens])
    heads, values = np.array(passage.layers["head"]), np.zeros(len(passage), bool)
    for _ in range(steps):
        values = (verbs | values)[heads]
    return values & ~verbs


def same_role(passage: AnnotatedText, question: AnnotatedText) -> list[bool]:
    """The word depends on its head as the question word does, as a subject does for "Who ran?"."""
    heads, relations = question.layers["head"], question.layers["relation"]
    asking = (n for n, word in enumerate(question.lowercase_words) if word in WH_WORDS)
    roles = {relations[heads[n] if relations[n] == "det" else n] for n in asking}
    return [relation in roles for relation in passage.layers["relation"]]


def in_noun_chunk(text: AnnotatedText) -> list[bool]:
    """The word is part of a noun chunk, such as "the old ferry"."""
    return [chunk > 0 for chunk in text.layers["chunk"]]


def chunk_edges(text: AnnotatedText) -> NDArray:
    """Two flags: the word begins a noun chunk, and it ends one."""
    values = np.zeros((len(text), 2), bool)
    for chunk in text.noun_chunks:
        values[chunk.start, 0] = values[chunk.stop - 1, 1] = True
    return values


def relation(text: AnnotatedText) -> Sequence[str]:
    """How the word depends on its head, such as nsubj or pobj."""
    return text.layers["relation"]
