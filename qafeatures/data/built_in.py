"""The features of `qafeatures.values`, under the names that configs give them."""

from collections.abc import Sequence

from allennlp.data import TokenIndexer
from numpy.typing import NDArray
from torch import Tensor

from qafeatures.data.indexer import CategoryIndexer, FeatureIndexer
from qafeatures.errors import SetupError
from qafeatures.features.frequency import TermFrequency
from qafeatures.features.gazetteer import Gazetteer
from qafeatures.features.match import ExactMatch, LemmaMatch, Match
from qafeatures.features.precomputed import Precomputed
from qafeatures.features.sentence import BestSentence
from qafeatures.features.shuffled import Shuffled
from qafeatures.features.spelling import Shape, WordBytes
from qafeatures.features.stems import StemMatch
from qafeatures.features.tags import Entity, ListedLabels, OwnLabels, Pos
from qafeatures.features.words import LowercaseWords, WordIds


class MatchIndexer(Match, FeatureIndexer): ...


class LayerIndexer(ListedLabels, FeatureIndexer): ...


@TokenIndexer.register("words")
class WordIndexer(WordIds, CategoryIndexer): ...


@TokenIndexer.register("lowercase_words")
class LowercaseIndexer(LowercaseWords, CategoryIndexer): ...


@TokenIndexer.register("exact_match")
class ExactMatchIndexer(ExactMatch, MatchIndexer): ...


@TokenIndexer.register("lemma_match")
class LemmaMatchIndexer(LemmaMatch, MatchIndexer): ...


@TokenIndexer.register("stem_match")
class StemMatchIndexer(StemMatch, FeatureIndexer): ...


@TokenIndexer.register("best_sentence")
class BestSentenceIndexer(BestSentence, FeatureIndexer): ...


@TokenIndexer.register("term_frequency")
class TermFrequencyIndexer(TermFrequency, FeatureIndexer): ...


@TokenIndexer.register("gazetteer")
class GazetteerIndexer(Gazetteer, FeatureIndexer): ...


@TokenIndexer.register("precomputed")
class PrecomputedIndexer(Precomputed, FeatureIndexer): ...


@TokenIndexer.register("pos")
class PosIndexer(Pos, LayerIndexer): ...


@TokenIndexer.register("entity")
class EntityIndexer(Entity, LayerIndexer): ...


@TokenIndexer.register("layer")
class OwnLabelIndexer(OwnLabels, CategoryIndexer): ...


@TokenIndexer.register("shape")
class ShapeIndexer(Shape, CategoryIndexer): ...


@TokenIndexer.register("word_bytes")
class ByteIndexer(WordBytes, FeatureIndexer): ...


@TokenIndexer.register("shuffled")
class ShuffledIndexer(Shuffled, FeatureIndexer):
    indexer: FeatureIndexer

    def __init__(self, indexer: TokenIndexer) -> None:
        if not isinstance(indexer, FeatureIndexer) or indexer.emits_mask:
            raise SetupError("Only a FeatureIndexer other than the words can be shuffled.")
        super().__init__(indexer)

    def pad(self, rows: Sequence[NDArray], length: int) -> dict[str, Tensor]:
        return self.indexer.pad(rows, length)
