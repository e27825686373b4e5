"""Lemmas, Penn tags and entity types from a spaCy pipeline."""

import functools
from collections.abc import Collection, Iterator, Sequence

import spacy
from spacy.language import Language
from spacy.tokens import Doc

from qafeatures.text.annotator import Annotator, Columns
from qafeatures.text.pipelines import pipeline_directory, pipeline_version


@Annotator.register("spacy")
class SpacyAnnotator(Annotator):
    """`pipeline` is a name or a path. A bare lemma is the word's lemma as a noun, as in WordNet."""

    def __init__(self, pipeline: str = "en_core_web_sm", lemma_mode: str = "with_pos") -> None:
        super().__init__(lemma_mode)
        self.pipeline = pipeline

    def signature(self, layer: str) -> str:
        return pipeline_version(self.pipeline)

    def tag(self, texts: Sequence[Sequence[str]], layers: Collection[str]) -> Iterator[Columns]:
        pipeline = _load(self.pipeline)
        tagging = "tag" in layers or "lemma" in layers
        unused = [
            n for n in pipeline.pipe_names if not ("entity" in layers if n == "ner" else tagging)
        ]
        documents = (Doc(pipeline.vocab, words=list(words)) for words in texts)
        for document in pipeline.pipe(documents, disable=unused, batch_size=32):
            columns = {}
            if tagging:
                columns["tag"] = [token.tag_ for token in document]
                if self.lemma_mode == "bare":
                    for token in document:
                        token.pos_, token.lemma = "NOUN", 0
                        token.set_morph(None)  # type: ignore[attr-defined]
                    pipeline.get_pipe("lemmatizer")(document)
                columns["lemma"] = [token.lemma_.lower() for token in document]
            if "entity" in layers:
                columns["entity"] = [token.ent_type_ or "O" for token in document]
            yield columns


@functools.cache
def _load(name: str) -> Language:
    return spacy.load(pipeline_directory(name), exclude=["parser", "senter"])
