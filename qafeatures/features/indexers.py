"""The features of `qafeatures.values`, under the names that configs give them."""

from allennlp.data import TokenIndexer

from qafeatures.data.indexer import CategoryIndexer, FeatureIndexer
from qafeatures.values.frequency import TermFrequency
from qafeatures.values.gazetteer import Gazetteer
from qafeatures.values.match import ExactMatch, LemmaMatch, Match
from qafeatures.values.precomputed import Precomputed
from qafeatures.values.sentence import BestSentence
from qafeatures.values.spelling import Shape, WordBytes
from qafeatures.values.stems import StemMatch
from qafeatures.values.tags import Entity, ListedLabels, OwnLabels, Pos
from qafeatures.values.words import LowercaseWords, WordIds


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
