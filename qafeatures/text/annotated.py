"""A text's tokens, sentences and annotations, as columns."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby, pairwise
from typing import Any, TypeVar

import numpy as np
import regex
import Stemmer
from numpy.typing import NDArray
from spacy.util import get_lang_class

from qafeatures.text.pipelines import pipeline_vectors
from qafeatures.text.spelling import respell

_CLOSERS = r"""[\p{Pe}\p{Pf}"'“«]*+"""  # German closes a quotation with “ or «
_FOOTNOTES = r"(?:\s?\[[^\[\]\n]{1,30}\]|[⁰¹²³⁴-⁹†‡])*+"
_ENDING = regex.compile(
    r"[。！？]++[\p{Pe}\p{Pf}]*+" + _FOOTNOTES + r"|\n\s*\n"
    rf"|(?P<stop>\p{{Sentence_Terminal}}++){_CLOSERS}(?P<notes>{_FOOTNOTES})"
    r"(?:(?=\s++(?P<next>.))|(*SKIP)(*FAIL))"
)


def find_sentences(text: str, offsets: NDArray[np.int32]) -> tuple[slice, ...]:
    """A slice of the tokens for each sentence. Every token is in exactly one.

    Args:
        text: The whole text.
        offsets: (tokens, 2), the start and end of each of its tokens.
    """
    starts, ends = offsets[:, 0], offsets[:, 1]
    has_capitals = not text.islower()

    def goes_on(ending: regex.Match) -> bool:
        if not ending["stop"]:
            return False
        if has_capitals and ending["next"].islower():
            return True
        # The tokenizer leaves the full stop on an abbreviation, such as "Dr.", or a German ordinal.
        stop = ending.start()
        token = int(ends.searchsorted(stop, side="right"))
        attached = token < len(starts) and starts[token] < stop and text[stop - 1].isalnum()
        return attached and ending["stop"] == "." and not ending["notes"]

    places = [ending.end() for ending in _ENDING.finditer(text) if not goes_on(ending)]
    cuts = sorted({0, *starts.searchsorted(places).tolist(), len(starts)})
    return tuple(slice(first, after) for first, after in pairwise(cuts))


T = TypeVar("T")

#: The annotations that a feature can ask for. A "head" is the position of the token that this one
#: depends on, which for a root is its own. A "chunk" is its noun chunk's number, or 0 for none.
LAYERS = ("lemma", "tag", "coarse_tag", "entity", "head", "relation", "chunk")


class MissingLayer(KeyError):
    """A layer was read that no feature had asked for, or that does not exist."""


class Layers(dict[str, Sequence[Any]]):
    """A text's layers by name. Reading one that it lacks raises `MissingLayer`."""

    def __missing__(self, name: str) -> Sequence[Any]:
        raise MissingLayer(name)


@dataclass(frozen=True, eq=False)
class AnnotatedText:
    """One passage or question. All the questions on a passage share one of these."""

    text: str
    #: (tokens, 2): token i is `text[offsets[i, 0]:offsets[i, 1]]`. White space makes no tokens.
    offsets: NDArray[np.int32]
    #: The tokens with composed accents, and without soft hyphens or breaks at the ends of lines.
    words: Sequence[str]
    #: One value for each token, for those of `LAYERS` that were asked for.
    layers: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    #: The tokenizer's language, which chooses the stop words and the stemmer.
    language: str = "en"

    def __post_init__(self) -> None:
        if type(self.layers) is dict:
            object.__setattr__(self, "layers", Layers(self.layers))

    @classmethod
    def from_offsets(
        cls, text: str, offsets: NDArray[np.int32], language: str = "en"
    ) -> "AnnotatedText":
        """The text with a token at each pair of offsets, and no layers."""
        respelled = respell(text)
        places = respelled.from_original(offsets).tolist()
        words = tuple([respelled.text[start:end] for start, end in places])
        return cls(text, offsets, words, language=language)

    def __len__(self) -> int:
        return len(self.words)

    def __reduce__(self) -> tuple[type, tuple]:
        return AnnotatedText, (self.text, self.offsets, self.words, self.layers, self.language)

    def respelled(self) -> tuple[str, NDArray[np.int32]]:
        """The text spelled as `words` are, and the tokens' offsets in it."""
        respelled = respell(self.text)
        return respelled.text, respelled.from_original(self.offsets)

    @cached_property
    def lowercase_words(self) -> Sequence[str]:
        """Each word in lower case."""
        return tuple(map(str.lower, self.words))

    @cached_property
    def sentences(self) -> Sequence[slice]:
        """Each sentence's tokens: `words[sentences[0]]` are the first one's words."""
        return find_sentences(*self.respelled())

    @cached_property
    def stems(self) -> Sequence[str]:
        """Each word's Snowball stem, or the word in lower case if its language has no stemmer."""
        try:
            return stem(self.lowercase_words, self.language)
        except KeyError:
            return self.lowercase_words

    @cached_property
    def is_stop(self) -> Sequence[bool]:
        """Whether each word is on spaCy's list of stop words for the language, as "the" is."""
        return tuple(map(_stop_words(self.language).__contains__, self.lowercase_words))

    @cached_property
    def is_content(self) -> Sequence[bool]:
        """Whether each token is neither a stop word nor punctuation."""
        pairs = zip(self.words, self.is_stop, strict=True)
        return tuple([not stop and any(map(str.isalnum, word)) for word, stop in pairs])

    @cached_property
    def noun_chunks(self) -> Sequence[slice]:
        """The tokens of each base noun phrase, such as "the old ferry"."""
        chunks = self.layers["chunk"]
        runs = (
            list(run) for inside, run in groupby(range(len(self)), chunks.__getitem__) if inside
        )
        return tuple(slice(run[0], run[-1] + 1) for run in runs)

    @property
    def vectors(self) -> NDArray[np.float32]:
        """(tokens, 300): English word vectors of length 1, or zeros for a word that has none."""
        table = pipeline_vectors()
        return table.unit_vectors(self.once(table, None, lambda: table.find(self.words)))

    def covering_tokens(self, start: int, end: int) -> tuple[int, int] | None:
        """The first and last token that overlap `text[start:end]`, if any does."""
        first = int(self.offsets[:, 1].searchsorted(start, side="right"))
        last = int(self.offsets[:, 0].searchsorted(end)) - 1
        return (first, last) if first <= last else None

    def tokens_at(self, offsets: NDArray) -> NDArray:
        """(2, pairs): for each pair of characters, the token at its start and that at its end."""
        first = self.offsets[:, 1].searchsorted(offsets[:, 0], side="right")
        last = self.offsets[:, 0].searchsorted(offsets[:, 1]) - 1
        return np.array([first, last]).clip(0, len(self) - 1)

    def select(self, kept: NDArray[np.bool_]) -> "AnnotatedText":
        """The same text with only the tokens for which `kept` is true."""
        positions = np.flatnonzero(kept).tolist()
        layers = {name: [values[i] for i in positions] for name, values in self.layers.items()}
        if "head" in layers:
            layers["head"] = _kept_heads(self.layers["head"], positions)
        words = [self.words[i] for i in positions]
        return replace(self, offsets=self.offsets[kept], words=words, layers=layers)

    def once(self, owner: object, context: object, compute: Callable[[], T]) -> T:
        """Computes a value for this text once, for all the questions that share the text.

        Args:
            owner: Whose value it is: a string, or an object that is compared by identity.
            context: What else the value depends on. With another context, it is computed again.
            compute: Gives the value.
        """
        key = owner if isinstance(owner, str) else id(owner)
        known = self._remembered.get(key)
        if known is None or known[1] is not context:
            # Holding the owner keeps its id from being given to another object.
            known = self._remembered[key] = (owner, context, compute())
        return known[2]

    def forget(self) -> None:
        """Free what `once` has remembered."""
        self._remembered.clear()

    @cached_property
    def _remembered(self) -> dict[int | str, tuple[object, object, Any]]:
        return {}


def stem(words: Sequence[str], language: str) -> Sequence[str]:
    """The Snowball stems of lower-case words. Raises KeyError if the language has no stemmer."""
    # A stemmer is quick to make, and can be neither pickled nor shared among threads.
    return Stemmer.Stemmer(language, 0).stemWords(words)


@functools.cache
def _stop_words(language: str) -> frozenset[str]:
    return frozenset(get_lang_class(language).Defaults.stop_words)


def _kept_heads(heads: Sequence[int], kept: Sequence[int]) -> list[int]:
    """A token whose head is dropped takes its nearest ancestor that is kept, or becomes a root."""
    places = {old: new for new, old in enumerate(kept)}
    found = []
    for token in kept:
        head = heads[token]
        while head not in places and heads[head] != head:
            head = heads[head]
        found.append(places.get(head, places[token]))
    return found
