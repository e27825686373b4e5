"""Features for chat logs that have one turn on each line, as in "Ann: I'll bring the tent".

A reader that learnt from Wikipedia does not know that "I" means the name before the colon, nor that
a line is a unit. Each function here gives every word of the chat a value that tells it so.
"""

import re
from typing import NamedTuple

import numpy as np

_TURN = re.compile(r"^([^:\n]+): .*", re.MULTILINE)


class _Turn(NamedTuple):
    speaker: str
    #: The tokens of the speaker's name, and of the whole line.
    name: slice
    line: slice


def is_speaker(passage, question):
    """The word is part of the name before a turn."""
    values = np.zeros(len(passage), bool)
    for turn in _turns(passage):
        values[turn.name] = True
    return values


def turn_match(passage, question):
    """The share of the question's content words that the word's turn has."""
    asked = {stem for stem, keep in zip(question.stems, question.is_content, strict=True) if keep}
    values = np.zeros(len(passage))
    for turn in _turns(passage):
        values[turn.line] = len(asked.intersection(passage.stems[turn.line])) / max(len(asked), 1)
    return values


def who_said_it(passage, question):
    """The question asks who, and the word names the speaker of the turn that matches it best."""
    match = turn_match(passage, question)
    asks_who = not {"who", "whose"}.isdisjoint(question.lowercase_words)
    return is_speaker(passage, question) & (match == match.max()) & asks_who


def named_speaker(passage, question):
    """The word was said by someone whom the question names."""
    values = np.zeros(len(passage), bool)
    for turn in _turns(passage):
        if re.search(rf"(?<!\w){re.escape(turn.speaker)}(?!\w)", question.text, re.IGNORECASE):
            values[turn.name.stop : turn.line.stop] = True
    return values


def ends_turn(passage, question):
    """The word is the last of its turn, punctuation aside."""
    values = np.zeros(len(passage), bool)
    for turn in _turns(passage):
        last = turn.line.stop - 1
        while last > turn.line.start and not any(map(str.isalnum, passage.words[last])):
            last -= 1
        values[last] = True
    return values


def _turns(chat):
    """Each line that starts with a name and a colon."""
    token_starts = chat.offsets[:, 0]
    for found in _TURN.finditer(chat.text):
        first, colon, after = token_starts.searchsorted([found.start(), found.end(1), found.end()])
        yield _Turn(found[1], slice(first, colon), slice(first, after))
