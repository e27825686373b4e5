"""Registers the features of `qafeatures.features.catalogue` as AllenNLP's TokenIndexers."""

from collections.abc import Sequence
from typing import Any

from allennlp.common import Params
from allennlp.data import TokenIndexer
from numpy.typing import NDArray
from torch import Tensor

from qafeatures.data.indexer import FeatureIndexer
from qafeatures.errors import SetupError
from qafeatures.features.catalogue import SHORTHANDS, function_keys
from qafeatures.features.edits import check_unedited
from qafeatures.features.function import FunctionFeature
from qafeatures.features.gazetteer import Gazetteer
from qafeatures.features.precomputed import Precomputed
from qafeatures.features.shuffled import Shuffled
from qafeatures.features.words import WordBytes, WordIds


@TokenIndexer.register("function")
class FunctionIndexer(FunctionFeature, FeatureIndexer):
    #: The keys that its registered name stands for.
    given: Any = {}  # noqa: RUF012

    @classmethod
    def from_params(cls, params: Params, *_: Any, **extras: Any) -> "FunctionIndexer":
        """A shorthand's keys are its function's options, so AllenNLP cannot know them."""
        indexer = FunctionIndexer(**function_keys(params.as_dict(quiet=True), cls.given))
        if run := extras.get("serialization_dir"):
            check_unedited(indexer, run)
        return indexer


for _name, _keys in SHORTHANDS.items():
    TokenIndexer.register(_name)(
        type(_name, (FunctionIndexer,), {"given": _keys, "__module__": __name__})
    )


@TokenIndexer.register("words")
class WordIndexer(WordIds, FeatureIndexer): ...


@TokenIndexer.register("word_bytes")
class ByteIndexer(WordBytes, FeatureIndexer): ...


@TokenIndexer.register("gazetteer")
class GazetteerIndexer(Gazetteer, FeatureIndexer): ...


@TokenIndexer.register("precomputed")
class PrecomputedIndexer(Precomputed, FeatureIndexer): ...


@TokenIndexer.register("shuffled")
class ShuffledIndexer(Shuffled, FeatureIndexer):
    indexer: FeatureIndexer

    def __init__(self, indexer: TokenIndexer) -> None:
        if not isinstance(indexer, FeatureIndexer) or indexer.emits_mask:
            raise SetupError("Only one of qafeatures' features can be shuffled, and not the words.")
        super().__init__(indexer)

    def pad(self, rows: Sequence[NDArray], length: int) -> dict[str, Tensor]:
        return self.indexer.pad(rows, length)
