"""Lemmas, tags, entity types and the parse from a spaCy pipeline."""

import functools
import warnings
from collections.abc import Collection, Iterator, Sequence

from spacy.language import Language
from spacy.parts_of_speech import IDS as UNIVERSAL_TAGS
from spacy.tokens import Doc, Token

from qafeatures.errors import SetupError
from qafeatures.text.pipelines import BLANK_PREFIX, Pipeline
from qafeatures.text.tagger import Columns, Tagger

#: The layers in each set come from one pass, so asking for one of them computes them all.
_TAGGED, _PARSED = {"tag", "coarse_tag", "lemma"}, {"head", "relation", "chunk"}
_MAKERS = dict.fromkeys(_TAGGED, "tagger") | dict.fromkeys(_PARSED, "parser")
_MAKERS |= {"lemma": "lemmatizer", "entity": "entity recogniser"}
_ATTRIBUTES = {"tag": "token.tag", "entity": "doc.ents"}
#: The factories of the components that the statistical entity recogniser does not read from.
_TAGGING = {"tagger", "morphologizer", "attribute_ruler", "lemmatizer", "trainable_lemmatizer"}


class SpacyTagger(Tagger):
    """Gives every layer that a spaCy pipeline can make.

    Args:
        pipeline: The name of an installed pipeline, or the path of its folder.
        lemma_mode: `with_pos` lemmatizes each word by its tag, and `bare` as if it were a noun.
    """

    def __init__(self, pipeline: str = "en_core_web_sm", lemma_mode: str = "with_pos") -> None:
        super().__init__(lemma_mode)
        self.pipeline = pipeline

    def signature(self, layer: str) -> str:
        if self.pipeline.startswith(BLANK_PREFIX) or not self._offers(layer):
            raise SetupError(
                f"The spaCy pipeline {self.pipeline} has no working {_MAKERS[layer]}, so features "
                f'that read the layer "{layer}" would say nothing. Set annotator.pipeline to one '
                "that has, or remove those features."
            )
        return self._found.digest

    def language_code(self) -> str | None:
        return self._found.load().lang

    def known_labels(self, layer: str) -> Collection[str]:
        pipeline = self._found.load()
        labels = {
            label
            for name in pipeline.pipe_names
            if _ATTRIBUTES.get(layer, "") in pipeline.get_pipe_meta(name).assigns
            for label in pipeline.pipe_labels.get(name, ())
        }
        universal = layer == "tag" and "morphologizer" in _factories(pipeline).values()
        return labels or (set(UNIVERSAL_TAGS) - {""} if universal else ())

    def tag(self, texts: Sequence[Sequence[str]], layers: Collection[str]) -> Iterator[Columns]:
        parsing = not _PARSED.isdisjoint(layers)
        pipeline = self._found.load(parsing)
        made = self._offered & _TAGGED if parsing or _TAGGED & set(layers) else set()
        documents = (Doc(pipeline.vocab, words=list(words)) for words in texts)
        unused = _unused(pipeline, tagging=parsing or bool(made), entities="entity" in layers)
        # The parser goes last, since tags, lemmas and entities would differ with it before them.
        tagged = pipeline.pipe(documents, disable=[*unused, "parser"], batch_size=32)
        if parsing:
            tagged = pipeline.get_pipe("parser").pipe(tagged, batch_size=32)  # type: ignore[attr-defined]
        for words, document in zip(texts, tagged, strict=True):
            if len(document) != len(words):
                raise SetupError(
                    f"The spaCy pipeline {self.pipeline} merges or splits tokens. Save it without "
                    "the component that does, such as merge_entities."
                )
            columns = _parse(document) if parsing else {}
            if "tag" in made:
                columns["tag"] = [token.tag_ or token.pos_ for token in document]
            if "coarse_tag" in made:
                columns["coarse_tag"] = [token.pos_ for token in document]
            if "lemma" in made:
                if self.lemma_mode == "bare":
                    _lemmatize_as_nouns(pipeline, document)
                columns["lemma"] = list(map(_lemma, document))
            if "entity" in layers:
                columns["entity"] = [token.ent_type_ or "O" for token in document]
            yield columns

    def _offers(self, layer: str) -> bool:
        if layer not in _PARSED:
            return layer in self._offered
        pipeline = self._found.load(parser=True)
        chunks = "coarse_tag" in self._offered and pipeline.vocab.get_noun_chunks
        return "parser" in pipeline.pipe_names and (layer != "chunk" or bool(chunks))

    @functools.cached_property
    def _found(self) -> Pipeline:
        return Pipeline.find(self.pipeline)

    @functools.cached_property
    def _offered(self) -> set[str]:
        """The layers that it fills in on a sample, which holds for components of any make."""
        pipeline = self._found.load()
        sample = Doc(pipeline.vocab, words=["Ann", "rowed", "home", "."])
        with warnings.catch_warnings(action="ignore"):
            (document,) = pipeline.pipe([sample])
        has = document.has_annotation
        # A lemmatizer that goes by parts of speech only lowers the case when it is given none.
        modes = {getattr(component, "mode", None) for _, component in pipeline.pipeline}
        if self.lemma_mode == "bare":
            lemmas = bool(_lemmatizers(pipeline))
        else:
            lemmas = has("LEMMA") and (has("POS") or not modes & {"rule", "pos_lookup"})
        found = {"tag": has("TAG") or has("POS"), "lemma": lemmas, "entity": has("ENT_IOB")}
        found["coarse_tag"] = has("POS")
        return {layer for layer, filled in found.items() if filled}


def _parse(document: Doc) -> Columns:
    marks = ["O"] * len(document)
    for chunk in document.noun_chunks if document.noun_chunks_iterator else ():  # type: ignore[attr-defined]
        marks[chunk.start : chunk.end] = "B" + "I" * (len(chunk) - 1)
    return {
        "head": [str(token.head.i - token.i) for token in document],
        "relation": [token.dep_ for token in document],
        "chunk": marks,
    }


def _factories(pipeline: Language) -> dict[str, str]:
    return {name: pipeline.get_pipe_meta(name).factory for name in pipeline.pipe_names}


def _unused(pipeline: Language, tagging: bool, entities: bool) -> list[str]:
    """The components that are known to have no part in the layers that are wanted."""
    factories = _factories(pipeline)
    unused = set()
    if not entities:
        unused = {name for name, factory in factories.items() if factory == "ner"}
    elif not tagging and set(factories.values()) <= {*_TAGGING, "ner", "tok2vec", "transformer"}:
        unused = {name for name, factory in factories.items() if factory in _TAGGING}
    running = factories.keys() - unused
    for name, component in pipeline.pipeline:
        # An encoder that several components share must run if any of them does.
        listeners = getattr(component, "listening_components", None)
        if listeners and running.isdisjoint(listeners):
            unused.add(name)
    return sorted(unused)


def _lemma(token: Token) -> str:
    # German pipelines give every punctuation mark this lemma, by which they would all match.
    return (token.text if token.lemma_ == "--" else token.lemma_).lower()


def _lemmatizers(pipeline: Language) -> list[str]:
    return [name for name, factory in _factories(pipeline).items() if "lemmatizer" in factory]


def _lemmatize_as_nouns(pipeline: Language, document: Doc) -> None:
    for token in document:
        token.pos_, token.lemma = "NOUN", 0
        token.set_morph(None)  # type: ignore[attr-defined]
    for name in _lemmatizers(pipeline):
        pipeline.get_pipe(name)(document)
