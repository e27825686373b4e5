"""The indexers that a config can name. Each is a feature that also works without AllenNLP, in an
export, so this file only gives them their names. `features.catalogue` does the same for exports.
"""

from collections.abc import Sequence
from typing import Any

from allennlp.common import Params
from allennlp.data import TokenIndexer
from numpy.typing import NDArray
from torch import Tensor

from qafeatures.data.indexer import FeatureIndexer
from qafeatures.errors import SetupError
from qafeatures.features.base import Shuffled
from qafeatures.features.function import FunctionFeature, function_keys
from qafeatures.features.gazetteer import Gazetteer
from qafeatures.features.kept_code import build_function
from qafeatures.features.words import Precomputed, WordBytes, WordIds


@TokenIndexer.register("function")
class FunctionIndexer(FunctionFeature, FeatureIndexer):
    """Any function, of the library or of the user's. Its keys are `FunctionFeature`'s arguments.

    Each subclass stands for one function, whose options are keys beside `question_value` and
    `namespace`. A new function in the library needs no subclass.
    """

    type_name = "function"

    @classmethod
    def from_params(cls, params: Params, *_: Any, **extras: Any) -> "FunctionIndexer":
        keys = function_keys(cls.type_name, params.as_dict(quiet=True))
        return build_function(cls, keys, extras.get("serialization_dir"))


@TokenIndexer.register("exact_match")
class ExactMatchIndexer(FunctionIndexer):
    """Runs `library.matching.exact_match`. With `cased` false, letter case is ignored."""

    type_name = "exact_match"


@TokenIndexer.register("lemma_match")
class LemmaMatchIndexer(FunctionIndexer):
    """Runs `library.matching.lemma_match`."""

    type_name = "lemma_match"


@TokenIndexer.register("stem_match")
class StemMatchIndexer(FunctionIndexer):
    """Runs `library.matching.stem_match`. `language` names the Snowball stemmer."""

    type_name = "stem_match"


@TokenIndexer.register("best_sentence")
class BestSentenceIndexer(FunctionIndexer):
    """Runs `library.neighbourhood.best_sentence`."""

    type_name = "best_sentence"


@TokenIndexer.register("term_frequency")
class TermFrequencyIndexer(FunctionIndexer):
    """Runs `library.surface.term_frequency`."""

    type_name = "term_frequency"


@TokenIndexer.register("shape")
class ShapeIndexer(FunctionIndexer):
    """Runs `library.surface.shape`. Its `namespace` is "shapes" by default."""

    type_name = "shape"


@TokenIndexer.register("pos")
class PosIndexer(FunctionIndexer):
    """Runs `library.tags.pos`."""

    type_name = "pos"


@TokenIndexer.register("entity")
class EntityIndexer(FunctionIndexer):
    """Runs `library.tags.entity`."""

    type_name = "entity"


@TokenIndexer.register("lowercase_words")
class LowercaseWordIndexer(FunctionIndexer):
    """Runs `words.lowercase_words`. Its `namespace` is "common_words" by default."""

    type_name = "lowercase_words"


@TokenIndexer.register("layer")
class LayerIndexer(FunctionIndexer):
    """Runs `words.layer`, which gives the labels of the annotation that `layer` names."""

    type_name = "layer"


@TokenIndexer.register("words")
class WordIndexer(WordIds, FeatureIndexer):
    """`WordIds`, registered for use in a config. That class describes its keys."""


@TokenIndexer.register("word_bytes")
class ByteIndexer(WordBytes, FeatureIndexer):
    """`WordBytes`, registered for use in a config. That class describes its keys."""


@TokenIndexer.register("gazetteer")
class GazetteerIndexer(Gazetteer, FeatureIndexer):
    """`Gazetteer`, registered for use in a config. That class describes its keys."""


@TokenIndexer.register("precomputed")
class PrecomputedIndexer(Precomputed, FeatureIndexer):
    """`Precomputed`, registered for use in a config. That class describes its keys."""


@TokenIndexer.register("shuffled")
class ShuffledIndexer(Shuffled, FeatureIndexer):
    """The control for a feature: its values, moved to other tokens of the same text.

    Args:
        indexer: Any of qafeatures' indexers but that of the words.
    """

    indexer: FeatureIndexer

    def __init__(self, indexer: TokenIndexer) -> None:
        if not isinstance(indexer, FeatureIndexer) or indexer.emits_mask:
            raise SetupError("Only one of qafeatures' features can be shuffled, and not the words.")
        super().__init__(indexer)

    def pad(self, rows: Sequence[NDArray], length: int) -> dict[str, Tensor]:
        return self.indexer.pad(rows, length)
