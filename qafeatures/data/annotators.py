"""The taggers of `qafeatures.text`, as the `annotator` of a config."""

from allennlp.common import Registrable

from qafeatures.text.nltk_tagger import NltkTagger
from qafeatures.text.spacy_tagger import SpacyTagger
from qafeatures.text.tagger import Tagger


class Annotator(Tagger, Registrable):
    default_implementation = "spacy"


@Annotator.register("spacy")
class SpacyAnnotator(SpacyTagger, Annotator): ...


@Annotator.register("nltk")
class NltkAnnotator(NltkTagger, Annotator): ...
