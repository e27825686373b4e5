"""Annotating text with only the layers that are needed: the taggers' base class, and spaCy's."""

import functools
import sys
import warnings
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import Any

import numpy as np
from more_itertools import chunked
from spacy.language import Language
from spacy.parts_of_speech import IDS as UNIVERSAL_TAGS
from spacy.tokens import Doc, Token

from qafeatures.errors import SetupError, check_choice
from qafeatures.text.annotated import AnnotatedText
from qafeatures.text.cache import AnnotationCache
from qafeatures.text.pipelines import BLANK_PREFIX, Pipeline
from qafeatures.text.spelling import respell
from qafeatures.text.tokenizer import SIGNATURE, Tokenizer

#: Longer texts are tagged in pieces, which bounds the tagger's memory.
MAX_TAGGED_TOKENS = 1000

#: What a tagger gives for one text: each layer's values, by the layer's name.
TaggedLayers = dict[str, list[str]]


class Tagger:
    """Adds layers to tokens: lemmas, tags, entity types and the parse.

    A subclass writes `signature` and `tag`.

    Args:
        lemma_mode: `with_pos`, where the tag decides the lemma ("running" gives "run" as a verb),
            or `bare`, where the word alone does.
    """

    def __init__(self, lemma_mode: str = "with_pos") -> None:
        check_choice("lemma_mode", lemma_mode, ("with_pos", "bare"))
        self.lemma_mode = lemma_mode

    def signature(self, layer: str) -> str:
        """A string that changes whenever the layer's values could, such as a model's version.

        It keys the cache. Raises SetupError if this tagger cannot make the layer.
        """
        raise NotImplementedError

    def tag(
        self, texts: Sequence[Sequence[str]], layers: Collection[str]
    ) -> Iterator[TaggedLayers]:
        """For each list of words, at least the given layers.

        A "head" is given as a distance, such as "-2", and a "chunk" as "B", "I" or "O".
        """
        raise NotImplementedError

    def language_code(self) -> str | None:
        """The language that it was made for, such as "en", if that is known."""
        return None

    def known_labels(self, layer: str) -> Collection[str]:
        """The tags or entity types that it can give, as far as they are known."""
        return ()

    def tokenize(
        self,
        texts: Sequence[str],
        cache: AnnotationCache | None,
        tokenizer: Tokenizer | None = None,
    ) -> list[AnnotatedText]:
        """Each text with its tokens, which are the same however its words are encoded."""
        tokenizer = tokenizer or Tokenizer()
        respelled = [respell(text) for text in texts]
        keys = [each.text for each in respelled]
        known = cache.get(tokenizer.signature, keys) if cache else {}
        new = {key: tokenizer(key).astype("<i4").tobytes() for key in keys if key not in known}
        if cache and new:
            cache.put(tokenizer.signature, new)
        known |= new
        language = tokenizer.language or "en"
        found = []
        for text, each in zip(texts, respelled, strict=True):
            offsets = each.to_original(np.frombuffer(known[each.text], "<i4").reshape(-1, 2))
            found.append(AnnotatedText.from_offsets(text, offsets, language))
        return found

    def annotate(
        self, texts: Sequence[AnnotatedText], layers: Collection[str], cache: AnnotationCache | None
    ) -> list[AnnotatedText]:
        """The texts with the named layers. Only those that `cache` lacks are computed."""
        if not layers:
            return list(texts)
        # A tagger sees only the words, so they stand for the text, whichever tokenizer cut them.
        keys = [" ".join(text.words) for text in texts]
        known = {name: cache.get(self.cache_key(name), keys) if cache else {} for name in layers}
        lacking = {
            key: text.words
            for key, text in zip(keys, texts, strict=True)
            if any(key not in known[name] for name in layers)
        }
        for name, values in self._compute(lacking, layers).items():
            known[name] = known.get(name, {}) | values
            if cache:
                cache.put(self.cache_key(name), values)
        return [
            replace(text, layers={name: _decode(name, known[name][key]) for name in layers})
            for key, text in zip(keys, texts, strict=True)
        ]

    def cache_key(self, layer: str) -> str:
        """The signature under which the layer is cached."""
        mode = self.lemma_mode if layer == "lemma" else ""
        return f"{SIGNATURE} words {layer} {mode} {self.signature(layer)}"

    def _compute(
        self, texts: Mapping[str, Sequence[str]], layers: Collection[str]
    ) -> dict[str, dict[str, bytes]]:
        """Encoded values by layer and text. A layer that comes free with another is kept too."""
        pieces = [(key, words) for key in texts for words in chunked(texts[key], MAX_TAGGED_TOKENS)]
        parts: dict[str, dict[str, list[str]]] = {n: {key: [] for key in texts} for n in layers}
        tagged = self.tag([words for _, words in pieces], layers) if pieces else ()
        for (text, _), columns in zip(pieces, tagged, strict=True):
            if absent := set(layers) - columns.keys():
                raise SetupError(f'{type(self).__name__} does not give the layer "{min(absent)}".')
            for name, values in columns.items():
                parts.setdefault(name, {}).setdefault(text, []).extend(values)
        return {
            name: {text: _encode(values) for text, values in by_text.items()}
            for name, by_text in parts.items()
            if by_text
        }


def _encode(values: Sequence[str]) -> bytes:
    return "".join(f"{value}\n" for value in values).encode()


def _decode(layer: str, data: bytes) -> Sequence[Any]:
    values = data.decode().split("\n")[:-1]
    if layer == "head":
        return tuple([place + int(distance) for place, distance in enumerate(values)])
    if layer == "chunk":
        numbers = accumulate(int(mark == "B") for mark in values)
        return tuple([n * (mark != "O") for n, mark in zip(numbers, values, strict=True)])
    return tuple(map(sys.intern, values))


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

    def tag(
        self, texts: Sequence[Sequence[str]], layers: Collection[str]
    ) -> Iterator[TaggedLayers]:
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


def _parse(document: Doc) -> TaggedLayers:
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
