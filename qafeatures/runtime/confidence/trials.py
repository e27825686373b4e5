"""Labelled questions, asked in the ways that users ask them, for fitting and for judging."""

import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from qafeatures.corpus import Example, ValueSpan
from qafeatures.runtime.documents.passages import cut, excerpt
from qafeatures.text.sentences import find_sentences
from qafeatures.text.tokenizer import tokenize


def in_its_paragraph(example: Example) -> Example:
    """Of a long passage, the part that a search would have to find, or else the first."""
    start = example.label[0] if example.label else 0
    parts = list(cut(0, example.passage))
    part = next((each for each in reversed(parts) if each.start <= start), parts[0])
    label = example.label and (start - part.start, example.label[1] - part.start)
    return replace(excerpt(example, [(part.start, part.text)]), label=label)


def in_its_sentence(example: Example) -> Example:
    """A short passage: the sentences that hold the answer, or else the first."""
    passage, (start, end) = example.passage, example.label or (0, 1)
    offsets = tokenize(passage)
    bounds = [(offsets[x][0, 0], offsets[x][-1, 1]) for x in find_sentences(passage, offsets)]
    held = [(first, after) for first, after in bounds if first < end and after > start] or bounds
    return excerpt(example, [(int(held[0][0]), passage[held[0][0] : held[-1][1]])])


def on_another_subject(asked: Sequence[Example], among: Sequence[Example]) -> list[Example]:
    """Each question, with no answer, on a passage of another document of `among`."""
    chance, moved = random.Random(0), []
    for example in asked:
        other = chance.choice(among)
        if other.document != example.document:
            moved.append(replace(excerpt(example, []), passage=other.passage, answer_texts=()))
    return moved


def in_its_document(asked: Sequence[Example], among: Sequence[Example]) -> list[Example]:
    """Each question on all its document's passages in `among`, with blank lines between them."""
    passages: dict[str, dict[str, None]] = defaultdict(dict)
    for example in among:
        passages[example.document][example.passage] = None
    texts = {document: "\n\n".join(each) for document, each in passages.items()}

    def moved(example: Example) -> Example:
        text, label = texts[example.document], example.label
        at = text.find(example.passage)
        features = {
            name: tuple(ValueSpan(at + start, at + end, value) for start, end, value in spans)
            for name, spans in example.features.items()
        }
        label = label and (at + label[0], at + label[1])
        return replace(example, passage=text, label=label, features=features)

    return list(map(moved, asked))
