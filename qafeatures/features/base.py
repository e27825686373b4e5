"""The base classes of features, their vocabulary, and the control that shuffles one.

Most features are plain functions, which `features.function` adapts to these classes.
"""

import inspect
import reprlib
import zlib
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import partial
from itertools import repeat
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from qafeatures.errors import SetupError, check_choice
from qafeatures.text.annotated import LAYERS, AnnotatedText
from qafeatures.text.pair import Pair
from qafeatures.text.tagger import Tagger
from qafeatures.text.tokenizer import Tokenizer

#: By namespace, how often each string was seen.
Counts = dict[str, dict[str, int]]
#: The id of a word or category outside the vocabulary. Padding is 0.
UNKNOWN_ID = 1


class Vocabulary(Protocol):
    """The part of AllenNLP's `Vocabulary` that the built-in features use."""

    _oov_token: str

    def get_token_to_index_vocabulary(self, namespace: str) -> dict[str, int]: ...

    def get_token_from_index(self, index: int, namespace: str) -> str: ...


class PlainVocabulary:
    """A `Vocabulary` that needs no AllenNLP.

    Args:
        namespaces: Each namespace's strings, in the order of their ids.
    """

    _oov_token = "@@UNKNOWN@@"

    def __init__(self, namespaces: dict[str, list[str]]) -> None:
        self.namespaces = namespaces
        self._ids = {
            name: {token: number for number, token in enumerate(tokens)}
            for name, tokens in namespaces.items()
        }

    @classmethod
    def from_counts(cls, counts: Mapping[str, Mapping[str, int]]) -> "PlainVocabulary":
        """Number each namespace's strings from the commonest down, after padding and unknown."""
        ranked = {name: dict(Counter(each).most_common()) for name, each in counts.items()}
        return cls({name: ["@@PADDING@@", cls._oov_token, *each] for name, each in ranked.items()})

    def get_token_to_index_vocabulary(self, namespace: str) -> dict[str, int]:
        return self._ids[namespace]

    def get_token_from_index(self, index: int, namespace: str) -> str:
        return self.namespaces[namespace][index]


def add_counts(counter: Counts, namespace: str, strings: Iterable[str]) -> None:
    """Count each of the strings once more."""
    counts = counter[namespace]
    for string in strings:
        counts[string] += 1


def look_up(vocabulary: Vocabulary, namespace: str, strings: Iterable[str]) -> NDArray:
    """Each string's id, or `UNKNOWN_ID`."""
    ids = vocabulary.get_token_to_index_vocabulary(namespace)
    if ids.get(vocabulary._oov_token) != UNKNOWN_ID:
        raise SetupError(
            f'The namespace "{namespace}" has no ids for padding and unknown values. '
            'Choose a name that does not end in "tags" or "labels".'
        )
    return np.fromiter(map(ids.get, strings, repeat(UNKNOWN_ID)), np.int32)


class FeatureError(SetupError, ValueError):
    """A feature cannot run, or gave values that no model can take."""


class Feature:
    """Gives each token a number, or a row of numbers.

    A feature of one text overrides `values`, which runs once for each distinct text. One that
    compares the two sides overrides `pair_values`.
    """

    #: The annotations that it reads from `AnnotatedText.layers`.
    layers: Collection[str] = ()
    #: The names that it reads from `Pair.precomputed`.
    needs: Collection[str] = ()
    #: Whether it also supplies the field's padding mask. AllenNLP allows one indexer to.
    emits_mask = False
    #: Whether its values are ids, whose size means nothing.
    gives_ids = False
    _expected_width: int | None = None

    def __str__(self) -> str:
        """What an error calls it."""
        return type(self).__name__

    def describe(self) -> str:
        """One sentence on what a token's value means. It is empty if there is no docstring."""
        return first_paragraph(type(self).__doc__)

    def values(self, text: AnnotatedText, vocabulary: Vocabulary) -> ArrayLike:
        """Any sequence of shape (tokens,) or (tokens, width). Zero is also the padding value."""
        raise NotImplementedError

    def pair_values(self, text: AnnotatedText, pair: Pair, vocabulary: Vocabulary) -> ArrayLike:
        """The values for `text`, which is either `pair.passage` or `pair.question`."""
        return text.once(self, vocabulary, lambda: as_array(self, self.values(text, vocabulary)))

    def check_annotator(self, annotator: Tagger) -> None:
        """Raise SetupError if this annotator's layers would mean nothing to the feature."""

    def expect_width(self, width: int) -> None:
        """Refuse values of any other width from now on."""
        self._expected_width = width

    def count(self, text: AnnotatedText, counter: Counts) -> None:
        """Add to the counts from which the vocabulary is built, once for each distinct text."""

    def count_pair(self, pair: Pair, counter: Counts) -> None:
        """Add to those counts once for each question, for strings that depend on both sides."""

    def display(self, values: NDArray, vocabulary: Vocabulary) -> list[str]:
        """Each token's value, as text to show to a person."""
        return [" ".join(f"{float(x):.3g}" for x in np.ravel(value)) for value in values]


class Category(Feature):
    """A feature whose values are strings, numbered by the training data's vocabulary.

    Args:
        namespace: The vocabulary's namespace for the strings.
    """

    gives_ids = True

    def __init__(self, namespace: str) -> None:
        super().__init__()
        self.namespace = namespace

    def categories(self, text: AnnotatedText) -> Sequence[str]:
        """A string for each token."""
        raise NotImplementedError

    def count(self, text: AnnotatedText, counter: Counts) -> None:
        add_counts(counter, self.namespace, self.categories(text))

    def values(self, text: AnnotatedText, vocabulary: Vocabulary) -> NDArray:
        return look_up(vocabulary, self.namespace, self.categories(text))

    def display(self, values: NDArray, vocabulary: Vocabulary) -> list[str]:
        return [vocabulary.get_token_from_index(int(i), self.namespace) for i in values]


def first_paragraph(docstring: str | None) -> str:
    """A docstring's first paragraph, on one line."""
    return " ".join(inspect.cleandoc(docstring or "").partition("\n\n")[0].split())


def model_type(values: NDArray) -> type:
    """The type in which a model is given these values: int64 for ids, and otherwise float32."""
    return np.int64 if values.dtype.kind in "iu" else np.float32


def check_annotator(
    features: Collection[Feature], layers: Collection[str], annotator: Tagger, tokenizer: Tokenizer
) -> None:
    """Raise SetupError unless the annotator gives these layers, and the features can use them.

    Args:
        features: The features that will read its annotations.
        layers: All the layers that are needed.
        annotator: The tagger.
        tokenizer: What cuts its text, which must be for the same language.
    """
    if not layers:
        return
    for layer in layers:
        asking = (str(each) for each in features if layer in each.layers)
        check_choice(f"{next(asking, 'The dataset reader')}: a layer", layer, LAYERS)
        annotator.signature(layer)
    tokens, tags = tokenizer.language, annotator.language_code()
    if len({tokens, tags} - {None, "xx"}) > 1:  # "xx" is spaCy's code for any language
        raise SetupError(
            f'The tokenizer is for the language "{tokens}", but the annotator is for "{tags}". '
            f'Set annotator.pipeline to a spaCy pipeline for "{tokens}", or remove the '
            "features that need tags, lemmas or entities."
        )
    for feature in features:
        feature.check_annotator(annotator)


def count_all(features: Collection[Feature], pairs: Iterable[Pair]) -> Counts:
    """Count the features' strings in these questions as training would, to build a vocabulary."""
    counter: Counts = defaultdict(lambda: defaultdict(int))

    def count(text: AnnotatedText) -> None:
        for feature in features:
            feature.count(text, counter)

    for pair in pairs:
        for text in pair.question, pair.passage:
            text.once(count_all, counter, partial(count, text))
        for feature in features:
            feature.count_pair(pair, counter)
    return counter


def checked_values(
    feature: Feature, text: AnnotatedText, pair: Pair, vocabulary: Vocabulary
) -> NDArray:
    """`feature.pair_values` as an array. Everything that uses a feature reads it through this."""
    values = as_array(feature, feature.pair_values(text, pair, vocabulary))
    if len(values) != len(text):
        side = "question" if text is pair.question else "passage"
        raise FeatureError(
            f"{feature} gave {len(values)} values for a {side} of {len(text)} tokens. "
            "Give one for each of its `words`."
        )
    expected = feature._expected_width
    if expected is not None and values.size != expected * len(text):
        width = values.size // len(text)
        raise FeatureError(
            f"{feature} gave rows of width {width}, but its embedder has width {expected}. "
            f"Pass {{ type: 'values', width: {width} }} to `features.add` as its third argument."
        )
    if values.dtype.kind == "f" and not np.isfinite(values).all():
        raise FeatureError(
            f"{feature} gave NaN or infinity for {text.text[:60]!r}. Give 0 instead."
        )
    return values


def as_array(feature: Feature, values: Any) -> NDArray:
    """What a feature gave, as an array of numbers. Raises FeatureError for anything else."""
    try:
        array = np.asarray(bytearray(values) if isinstance(values, bytes) else values)
        if array.dtype == object and None not in array:  # Fractions, say
            array = array.astype(np.float32)
    except (TypeError, ValueError):
        array = np.asarray(None)
    if array.ndim and array.dtype.kind in "biuf":
        return array
    raise FeatureError(
        f"{feature} gave {reprlib.repr(values)}. It must give a sequence with a "
        "number for each token, or with rows of numbers that are all of one width."
    )


class Shuffled(Feature):
    """Another feature's values, moved to other words of the same text.

    As a control, it has that feature's width and distribution but none of its information. Each
    question has its own order, which is the same every time that the question is seen.

    Args:
        indexer: That feature.
    """

    def __init__(self, indexer: Feature) -> None:
        super().__init__()
        self.indexer = indexer
        self.layers, self.needs = indexer.layers, indexer.needs
        self.gives_ids = indexer.gives_ids

    def count(self, text: AnnotatedText, counter: Counts) -> None:
        self.indexer.count(text, counter)

    def count_pair(self, pair: Pair, counter: Counts) -> None:
        self.indexer.count_pair(pair, counter)

    def pair_values(self, text: AnnotatedText, pair: Pair, vocabulary: Vocabulary) -> NDArray:
        values = checked_values(self.indexer, text, pair, vocabulary)
        seed = zlib.crc32(f"{pair.question.text}\0{text.text}".encode())
        return values[np.random.default_rng(seed).permutation(len(values))]

    def check_annotator(self, annotator: Tagger) -> None:
        self.indexer.check_annotator(annotator)

    def expect_width(self, width: int) -> None:
        self.indexer.expect_width(width)

    def display(self, values: NDArray, vocabulary: Vocabulary) -> list[str]:
        return self.indexer.display(values, vocabulary)


def unshuffled(feature: Feature) -> Feature:
    """The feature inside a shuffled one, or else the feature itself."""
    return unshuffled(feature.indexer) if isinstance(feature, Shuffled) else feature
