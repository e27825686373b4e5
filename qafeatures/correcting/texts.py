"""The questions as a reader's features would see them, and each feature's values on them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np
from more_itertools import flatten, map_reduce, sliced
from numpy.typing import NDArray
from tqdm import tqdm

from qafeatures.corpus import Example
from qafeatures.errors import SetupError
from qafeatures.features.base import (
    Feature,
    FeatureError,
    PlainVocabulary,
    check_annotator,
    count_all,
)
from qafeatures.features.finding import library_functions
from qafeatures.features.function import FunctionFeature
from qafeatures.features.marks import passage_values
from qafeatures.files import cache_directory
from qafeatures.runtime.correction.correction import FittedFeature
from qafeatures.runtime.inputs import Unglued
from qafeatures.runtime.manifest import TextKeys
from qafeatures.text.cache import AnnotationCache
from qafeatures.text.pair import Metadata, Normalization, Pair, Preparer
from qafeatures.text.tagger import SpacyTagger
from qafeatures.text.tokenizer import PipelineTokenizer, Tokenizer

T = TypeVar("T")

#: The most numbers that a feature may give a token here.
MAX_WIDTH = 64
_ENGLISH = "en_core_web_sm"
_CHUNK = 250


@dataclass(frozen=True)
class TextSettings:
    """How a model's dataset reader cuts, tags and normalises text.

    A correction follows them, since it sees the same tokens as the model.
    """

    tokenizer: str | None = "blank:en"
    pipeline: str = _ENGLISH
    normalization: Normalization = Normalization()  # noqa: RUF009

    @classmethod
    def of(cls, keys: TextKeys) -> "TextSettings":
        """Those in an export's manifest."""
        normalization = Normalization(keys.lowercase, keys.drop_punctuation)
        return cls(keys.tokenizer, keys.annotator.get("pipeline", _ENGLISH), normalization)

    def tools(self) -> tuple[SpacyTagger, Tokenizer]:
        """The tagger and the tokenizer that they name."""
        tokenizer = PipelineTokenizer(self.tokenizer) if self.tokenizer else Tokenizer()
        return SpacyTagger(self.pipeline), Unglued(tokenizer)


def usable_features(
    given: Sequence[FunctionFeature] | None, settings: TextSettings
) -> tuple[list[FunctionFeature], list[str]]:
    """Check that features can run on text that is prepared in this way.

    Args:
        given: The features. One that cannot run raises a `SetupError`. None stands for the library,
            of which those that cannot run are left out.
        settings: How the text is prepared.

    Returns:
        The features, and notes that name those left out and say why.
    """
    tools = settings.tools()

    def checked(feature: FunctionFeature) -> FunctionFeature:
        if feature.width > MAX_WIDTH:
            raise FeatureError(f"{feature} is too wide to screen. Give at most {MAX_WIDTH} values.")
        check_annotator([feature], feature.layers, *tools)
        return feature

    if given is not None:
        return list(map(checked, given)), []
    features, skipped = [], {}
    for name in library_functions():
        try:
            features.append(checked(FunctionFeature(name)))
        except SetupError as error:
            skipped[name] = str(error.__cause__ or error)
    causes = map_reduce(skipped, skipped.get)
    return features, [f"not screened: {', '.join(names)}. {why}" for why, names in causes.items()]


@dataclass(frozen=True)
class FeatureValues:
    """One feature on some questions."""

    feature: Feature
    #: For each question, its values on the passage's tokens.
    values: list[NDArray]
    #: It numbers strings and ranks words by their counts in these questions.
    vocabulary: PlainVocabulary

    def fitted(self) -> FittedFeature:
        """The feature as a correction keeps it. A placebo is never kept."""
        assert isinstance(self.feature, FunctionFeature)
        return FittedFeature(self.feature.name, self.feature, self.vocabulary)

    @cached_property
    def is_constant(self) -> bool:
        whole = np.concatenate(self.values)
        return bool((whole == whole[0]).all())


class Texts:
    """Some questions and their passages as tokens, with the layers that features have asked for.

    Args:
        examples: The questions.
        settings: How to prepare them.
        cached: Whether their annotations are kept in the user's cache.
    """

    def __init__(
        self, examples: Sequence[Example], settings: TextSettings, cached: bool = True
    ) -> None:
        self.examples, self.settings, self._cached = examples, settings, cached
        self._questions: list[Metadata] = []
        #: Each question with its passage.
        self.pairs: list[Pair] = []
        #: For each layer that the texts have, what identifies the pipeline that made it.
        self.signatures: dict[str, str] = {}

    def annotate(self, features: Iterable[Feature]) -> None:
        """Prepare the texts for these features, unless they are ready. This must come first."""
        tagger, tokenizer = self.settings.tools()
        layers = {layer for feature in features for layer in feature.layers}
        signatures = {layer: tagger.signature(layer) for layer in layers}
        if self._questions and signatures.items() <= self.signatures.items():
            return
        cache = AnnotationCache(cache_directory()) if self._cached else None
        prepare = Preparer(tagger, layers, self.settings.normalization, cache, tokenizer)
        chunks = list(sliced(list(enumerate(self.examples)), _CHUNK))
        self._questions = list(flatten(map(prepare, progress(chunks, "annotating"))))
        self.signatures, self.pairs = signatures, [each.pair for each in self._questions]

    def values(self, feature: Feature) -> FeatureValues:
        """Run a feature on every question's passage."""
        try:
            vocabulary = PlainVocabulary.from_counts(count_all([feature], self.pairs))
            values = passage_values(feature, self._questions, vocabulary)
            return FeatureValues(feature, values, vocabulary)
        finally:  # or the texts would hold every feature's values, and give them again unasked
            for pair in self.pairs:
                pair.passage.forget()
                pair.question.forget()


def progress(items: Iterable[T], what: str, total: int | None = None) -> Iterable[T]:
    """The items, with a progress bar that shows only if they take over two seconds."""
    return tqdm(items, what, total, leave=False, delay=2, mininterval=1)
