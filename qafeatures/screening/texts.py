"""The questions as a model's features would see them, and which features can run on them."""

from collections.abc import Callable, Collection, Iterable, Sequence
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
#: Each a function, or a reference to one. With none, the whole library is meant.
Functions = Sequence[str | Callable] | None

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

    def preparer(self, layers: Collection[str], cache: AnnotationCache | None = None) -> Preparer:
        tagger, tokenizer = self.tools()
        return Preparer(tagger, layers, self.normalization, cache, tokenizer)

    def tools(self) -> tuple[SpacyTagger, Tokenizer]:
        tokenizer = PipelineTokenizer(self.tokenizer) if self.tokenizer else Tokenizer()
        return SpacyTagger(self.pipeline), tokenizer


@dataclass(frozen=True)
class Texts:
    questions: list[Metadata]
    #: As training on these questions would build it, since the model's own data is not at hand.
    vocabulary: Vocabulary
    features: list[FunctionFeature]
    #: By name, why each of the library's that cannot run here was left out.
    skipped: dict[str, str]


def progress(items: Iterable[T], what: str, total: int | None = None) -> Iterable[T]:
    return tqdm(items, what, total, leave=False, delay=2, mininterval=1)


def prepare_texts(
    examples: Sequence[Example],
    functions: Functions,
    settings: TextSettings | None = None,
) -> Texts:
    settings = settings or TextSettings()
    tools = settings.tools()
    features, skipped = [], {}
    for function in functions or library_functions():
        try:
            feature = FunctionFeature(function)
            check_annotator([feature], feature.layers, *tools)
            features.append(feature)
        except SetupError as error:
            if functions:
                raise
            skipped[str(function)] = str(error.__cause__ or error)
    layers = {layer for each in features for layer in each.layers}
    prepare = settings.preparer(layers, AnnotationCache(cache_directory()))
    chunks = list(sliced(list(enumerate(examples)), _CHUNK))
    questions = list(flatten(map(prepare, progress(chunks, "annotating"))))
    counts = count_all(features, (each.pair for each in questions))
    return Texts(questions, PlainVocabulary.from_counts(counts), features, skipped)
