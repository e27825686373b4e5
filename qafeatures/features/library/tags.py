"""What a tagger says of the word."""

from collections.abc import Sequence

from qafeatures.features.declaration import feature
from qafeatures.text.annotated import AnnotatedText

#: The 45 tags of NLTK's perceptron tagger.
PENN_TAGS = str.split(
    "CC CD DT EX FW IN JJ JJR JJS LS MD NN NNP NNPS NNS PDT POS PRP PRP$ RB RBR RBS RP SYM TO UH "
    "VB VBD VBG VBN VBP VBZ WDT WP WP$ WRB # $ '' ( ) , . : ``"
)
#: spaCy's further tags, each with the one that the original treebank has in its place, if any.
_AS_PENN = {"-LRB-": "(", "-RRB-": ")", "HYPH": ":", "NFP": "SYM", "ADD": "NN", "AFX": "JJ"}
_AS_PENN |= dict.fromkeys(("_SP", "SP", "XX", "NIL", "GW"), "")
#: OntoNotes' 18 entity types, and O outside any entity.
ENTITY_TYPES = str.split(
    "O CARDINAL DATE EVENT FAC GPE LANGUAGE LAW LOC MONEY NORP ORDINAL ORG PERCENT PERSON PRODUCT "
    "QUANTITY TIME WORK_OF_ART"
)


@feature(categories=PENN_TAGS)
def pos(text: AnnotatedText) -> list[str]:
    """The word's part of speech, as one of the 45 Penn tags."""
    return [_AS_PENN.get(tag, tag) for tag in text.layers["tag"]]


def coarse_tag(text: AnnotatedText) -> Sequence[str]:
    """The word's universal part of speech, such as NOUN or VERB."""
    return text.layers["coarse_tag"]


def noun_or_number(text: AnnotatedText) -> list[bool]:
    """The word is a noun, a name or a number."""
    return [tag in ("NOUN", "PROPN", "NUM") for tag in text.layers["coarse_tag"]]


@feature(categories=ENTITY_TYPES)
def entity(text: AnnotatedText) -> Sequence[str]:
    """The word's entity type, as one of OntoNotes' 18, or O for none."""
    return text.layers["entity"]


def in_entity(text: AnnotatedText) -> list[bool]:
    """The word is part of a named entity, a date or an amount."""
    return [label != "O" for label in text.layers["entity"]]
