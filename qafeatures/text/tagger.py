"""What taggers share: the tokens, the cache, and running only the layers that are needed."""

import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import Any

import numpy as np
from more_itertools import chunked

from qafeatures.errors import SetupError, check_choice
from qafeatures.text.annotated import AnnotatedText
from qafeatures.text.cache import AnnotationCache
from qafeatures.text.spelling import respell
from qafeatures.text.tokenizer import SIGNATURE, Tokenizer

#: Longer texts are tagged in pieces, which bounds the tagger's memory.
MAX_TAGGED_TOKENS = 1000

Columns = dict[str, list[str]]


class Tagger:
    """Adds layers to tokens: lemmas, tags, entity types and the parse.

    A subclass writes `signature` and `tag`.

    Args:
        lemma_mode: `with_pos`, where the tag decides the lemma ("running" gives "run" as a verb),
            or `bare`, where the word alone does.
    """

    def __init__(self, lemma_mode: str = "with_pos") -> None:
        check_choice("lemma_mode", lemma_mode, ("with_pos", "bare"))
        self.lemma_mode = lemma_mode

    def signature(self, layer: str) -> str:
        """A string that changes whenever the layer's values could, such as a model's version.

        It keys the cache. Raises SetupError if this tagger cannot make the layer.
        """
        raise NotImplementedError

    def tag(self, texts: Sequence[Sequence[str]], layers: Collection[str]) -> Iterator[Columns]:
        """For each list of words, at least the given layers.

        A "head" is given as a distance, such as "-2", and a "chunk" as "B", "I" or "O".
        """
        raise NotImplementedError

    def language_code(self) -> str | None:
        """The language that it was made for, such as "en", if that is known."""
        return None

    def known_labels(self, layer: str) -> Collection[str]:
        """The tags or entity types that it can give, as far as they are known."""
        return ()

    def tokenize(
        self,
        texts: Sequence[str],
        cache: AnnotationCache | None,
        tokenizer: Tokenizer | None = None,
    ) -> list[AnnotatedText]:
        """Each text with its tokens, which are the same however its words are encoded."""
        tokenizer = tokenizer or Tokenizer()
        respelled = [respell(text) for text in texts]
        keys = [each.text for each in respelled]
        known = cache.get(tokenizer.signature, keys) if cache else {}
        new = {key: tokenizer(key).astype("<i4").tobytes() for key in keys if key not in known}
        if cache and new:
            cache.put(tokenizer.signature, new)
        known |= new
        language = tokenizer.language or "en"
        found = []
        for text, each in zip(texts, respelled, strict=True):
            offsets = each.to_original(np.frombuffer(known[each.text], "<i4").reshape(-1, 2))
            found.append(AnnotatedText.from_offsets(text, offsets, language))
        return found

    def annotate(
        self, texts: Sequence[AnnotatedText], layers: Collection[str], cache: AnnotationCache | None
    ) -> list[AnnotatedText]:
        """The texts with the named layers. Only those that `cache` lacks are computed."""
        if not layers:
            return list(texts)
        # A tagger sees only the words, so they stand for the text, whichever tokenizer cut them.
        keys = [" ".join(text.words) for text in texts]
        known = {name: cache.get(self.cache_key(name), keys) if cache else {} for name in layers}
        lacking = {
            key: text.words
            for key, text in zip(keys, texts, strict=True)
            if any(key not in known[name] for name in layers)
        }
        for name, values in self._compute(lacking, layers).items():
            known[name] = known.get(name, {}) | values
            if cache:
                cache.put(self.cache_key(name), values)
        return [
            replace(text, layers={name: _decode(name, known[name][key]) for name in layers})
            for key, text in zip(keys, texts, strict=True)
        ]

    def cache_key(self, layer: str) -> str:
        """The signature under which the layer is cached."""
        mode = self.lemma_mode if layer == "lemma" else ""
        return f"{SIGNATURE} words {layer} {mode} {self.signature(layer)}"

    def _compute(
        self, texts: Mapping[str, Sequence[str]], layers: Collection[str]
    ) -> dict[str, dict[str, bytes]]:
        """Encoded values by layer and text. A layer that comes free with another is kept too."""
        pieces = [(key, words) for key in texts for words in chunked(texts[key], MAX_TAGGED_TOKENS)]
        parts: dict[str, dict[str, list[str]]] = {n: {key: [] for key in texts} for n in layers}
        tagged = self.tag([words for _, words in pieces], layers) if pieces else ()
        for (text, _), columns in zip(pieces, tagged, strict=True):
            if absent := set(layers) - columns.keys():
                raise SetupError(f'{type(self).__name__} does not give the layer "{min(absent)}".')
            for name, values in columns.items():
                parts.setdefault(name, {}).setdefault(text, []).extend(values)
        return {
            name: {text: _encode(values) for text, values in by_text.items()}
            for name, by_text in parts.items()
            if by_text
        }


def _encode(values: Sequence[str]) -> bytes:
    return "".join(f"{value}\n" for value in values).encode()


def _decode(layer: str, data: bytes) -> Sequence[Any]:
    values = data.decode().split("\n")[:-1]
    if layer == "head":
        return tuple([place + int(distance) for place, distance in enumerate(values)])
    if layer == "chunk":
        numbers = accumulate(int(mark == "B") for mark in values)
        return tuple([n * (mark != "O") for n, mark in zip(numbers, values, strict=True)])
    return tuple(map(sys.intern, values))
