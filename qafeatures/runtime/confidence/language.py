"""Whether a text is plainly not English. Lists, tables and code are given the benefit of doubt."""

from collections.abc import Sequence

import regex

from qafeatures.runtime.terms import FUNCTION_WORDS

NOT_ENGLISH = (
    "The text does not look like English, the only language that this reader knows. "
    "Trust neither the answer nor its confidence."
)
#: The commonest words of other languages in Latin script, a line for each family or so.
_FOREIGN_WORDS = frozenset(
    """der die das und ist von mit den dem des ein eine einen im zu nicht auf für wurde sich nach
    het een van en voor niet zijn werd op te dat met door
    och att det är av på som för og er af til ikke ble blev
    le la les de du et est un une dans pour par qui que au sur été
    el los las del es por con una fue se para su il di che è per della nel da
    os em um uma não foi ao dos și în cu pe este
    się nie na jest że od przez je ve byl az és egy hogy ja oli että ei
    bir bu için ile olarak yang dan ini untuk dengan dari của và là có được
    """.split()  # noqa: SIM905
)
_LETTER, _LATIN = regex.compile(r"\p{L}"), regex.compile(r"\p{Latin}")
#: No more tokens than this are looked at.
_SAMPLE = 300


def is_foreign(lowercase_tokens: Sequence[str]) -> bool:
    words = [word for word in lowercase_tokens[:_SAMPLE] if _LETTER.match(word)]
    english = sum(word in FUNCTION_WORDS and len(word) > 1 for word in words)
    if english > len(words) / 6:
        return False
    text = "".join(words)
    if len(_LATIN.findall(text)) < len(_LETTER.findall(text)) / 2:
        return True
    foreign = [word for word in words if word in _FOREIGN_WORDS]
    return len(set(foreign)) >= 2 and len(foreign) > max(len(words) / 7, 3 * english)
