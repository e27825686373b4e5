"""The questions as a model's features would see them, and which features can run on them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from more_itertools import flatten, sliced
from tqdm import tqdm

from qafeatures.corpus import Example
from qafeatures.errors import SetupError
from qafeatures.features.base import check_annotator, count_all
from qafeatures.features.finding import library_functions
from qafeatures.features.function import FunctionFeature
from qafeatures.features.vocabulary import PlainVocabulary, Vocabulary
from qafeatures.locations import cache_directory
from qafeatures.runtime.manifest import TextKeys
from qafeatures.text.cache import AnnotationCache
from qafeatures.text.pair import Metadata
from qafeatures.text.preparation import Normalization, Preparer
from qafeatures.text.spacy_tagger import SpacyTagger
from qafeatures.text.tokenizer import PipelineTokenizer, Tokenizer

T = TypeVar("T")

_ENGLISH = "en_core_web_sm"
_CHUNK = 250


@dataclass(frozen=True)
class TextSettings:
    """Those of a dataset reader. A model that lower-cases its text gains nothing from capitals."""

    tokenizer: str | None = "blank:en"
    pipeline: str = _ENGLISH
    normalization: Normalization = Normalization()  # noqa: RUF009

    @classmethod
    def of(cls, keys: TextKeys) -> "TextSettings":
        normalization = Normalization(keys.lowercase, keys.drop_punctuation)
        return cls(keys.tokenizer, keys.annotator.get("pipeline", _ENGLISH), normalization)


@dataclass(frozen=True)
class Texts:
    questions: list[Metadata]
    #: As training on these questions would build it, since the model's own data is not at hand.
    vocabulary: Vocabulary
    #: By reference.
    features: dict[str, FunctionFeature]
    #: By name, why each of the library's that cannot run here was left out.
    skipped: dict[str, str]


def progress(items: Iterable[T], what: str, total: int | None = None) -> Iterable[T]:
    return tqdm(items, what, total, leave=False, delay=2, mininterval=1)


def prepare_texts(
    examples: Sequence[Example],
    functions: Mapping[str, Callable] | None,
    settings: TextSettings | None = None,
) -> Texts:
    """With no `functions`, the whole library's."""
    settings = settings or TextSettings()
    tokenizer = PipelineTokenizer(settings.tokenizer) if settings.tokenizer else Tokenizer()
    tagger = SpacyTagger(settings.pipeline)
    features, skipped = {}, {}
    for reference, function in (functions or library_functions()).items():
        try:
            feature = FunctionFeature(function)
            check_annotator([feature], feature.layers, tagger, tokenizer)
            features[reference] = feature
        except SetupError as error:
            if functions:
                raise
            skipped[reference] = str(error)
    layers = {layer for each in features.values() for layer in each.layers}
    cache = AnnotationCache(cache_directory())
    prepare = Preparer(tagger, layers, settings.normalization, cache, tokenizer)
    chunks = list(sliced(list(enumerate(examples)), _CHUNK))
    questions = list(flatten(map(prepare, progress(chunks, "annotating"))))
    counts = count_all(features.values(), (each.pair for each in questions))
    return Texts(questions, PlainVocabulary.from_counts(counts), features, skipped)
