"""The taggers of `qafeatures.text`, as the `annotator` of a config."""

from allennlp.common import Registrable

from qafeatures.text.nltk_tagger import NltkTagger
from qafeatures.text.tagger import SpacyTagger, Tagger


class Annotator(Tagger, Registrable):
    """A tagger that a config can name. Subclass it, and write `signature` and `tag`."""

    default_implementation = "spacy"


@Annotator.register("spacy")
class SpacyAnnotator(SpacyTagger, Annotator):
    """`SpacyTagger`, registered for use in a config. That class describes its keys."""


@Annotator.register("nltk")
class NltkAnnotator(NltkTagger, Annotator):
    """`NltkTagger`, registered for use in a config. That class describes its keys."""
