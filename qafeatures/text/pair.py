"""A question and its passage as tokens, and the `Preparer` that makes them from examples."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from qafeatures.corpus import Example, ValueSpan
from qafeatures.corpus.precomputed import needing_features
from qafeatures.text.annotated import AnnotatedText
from qafeatures.text.cache import AnnotationCache
from qafeatures.text.tagger import Tagger
from qafeatures.text.tokenizer import Tokenizer


@dataclass(frozen=True, slots=True)
class Pair:
    """A question and its passage."""

    passage: AnnotatedText
    question: AnnotatedText
    #: The user's own values for the passage's characters, by name.
    precomputed: Mapping[str, Sequence[ValueSpan]]
    #: By feature, the values that its function has already computed for the two texts.
    computed: dict[str, Any] = field(default_factory=dict, compare=False, repr=False)

    def __post_init__(self) -> None:
        # Features tell the sides apart by identity, even where the two strings are equal.
        if self.question is self.passage:
            object.__setattr__(self, "question", replace(self.question))


@dataclass(frozen=True, eq=False)
class Metadata(Mapping[str, Any]):
    """What a model knows of a question beside its tensors. Stock models read it as a dict."""

    example: Example
    pair: Pair
    #: The first and last token of the label, if there is one.
    span: tuple[int, int] | None
    #: The question's place in its file.
    position: int = 0

    @cached_property
    def _stock(self) -> dict[str, Any]:
        passage = self.pair.passage
        return {
            "id": self.example.id,
            "original_passage": self.example.passage,
            "token_offsets": passage.once(Metadata, None, passage.offsets.tolist),
            "passage_tokens": passage.words,
            "question_tokens": self.pair.question.words,
            "answer_texts": list(self.example.answer_texts),
        }

    def __getitem__(self, key: str) -> Any:
        return self._stock[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._stock)

    def __len__(self) -> int:
        return len(self._stock)

    def to_json(self) -> dict[str, Any]:
        """The keys that stock models read. AllenNLP calls this to write an output line."""
        return self._stock


#: Questions annotated, and written to the cache, at a time.
CHUNK = 2000


@dataclass(frozen=True)
class Normalization:
    """Changes to the tokens that features see. Offsets still point into the original text.

    Attributes:
        lowercase: Put every word in lower case.
        drop_punctuation: Leave out the tokens that have no letter or digit.
    """

    lowercase: bool = False
    drop_punctuation: bool = False

    def __call__(self, text: AnnotatedText) -> AnnotatedText:
        if self.drop_punctuation:
            kept = np.array([any(map(str.isalnum, word)) for word in text.words], dtype=bool)
            text = text.select(kept)
        return replace(text, words=text.lowercase_words) if self.lowercase else text


class Preparer:
    """Tokenizes and annotates examples. It remembers each text, so questions share their passage.

    Args:
        annotator: Makes the layers.
        layers: The names of the layers that some feature reads.
        normalize: Changes the tokens once they are annotated.
        cache: Keeps tokens and layers on disk.
        tokenizer: By default, spaCy's English rules.
        needs: The names of precomputed features. A question that lacks one becomes an error.
    """

    def __init__(
        self,
        annotator: Tagger,
        layers: Collection[str],
        normalize: Normalization | None = None,
        cache: AnnotationCache | None = None,
        tokenizer: Tokenizer | None = None,
        needs: Collection[str] = (),
    ) -> None:
        self._annotator, self._layers = annotator, layers
        self._normalize = normalize or Normalization()
        self._cache, self._tokenizer, self._needs = cache, tokenizer, needs
        self._texts: dict[str, AnnotatedText] = {}

    def __call__(self, examples: Sequence[tuple[int, Example]]) -> list[Metadata]:
        """The tokens and label of each example, which is given with its position in the file."""
        examples = [(place, needing_features(each, self._needs)) for place, each in examples]
        sound = (example for _, example in examples if not example.error)
        strings = dict.fromkeys(text for e in sound for text in (e.passage, e.question))
        unseen = [string for string in strings if string not in self._texts]
        new = self._annotator.tokenize(unseen, self._cache, self._tokenizer)
        for text in self._annotator.annotate(new, self._layers, self._cache):
            self._texts[text.text] = self._normalize(text)
        return [self._metadata(example, position) for position, example in examples]

    def keep_only(self, texts: Iterable[str]) -> None:
        """Forgets every text but these, to free their memory."""
        self._texts = {text: self._texts[text] for text in texts if text in self._texts}

    def _metadata(self, example: Example, position: int) -> Metadata:
        if not example.error:
            passage, question = self._texts[example.passage], self._texts[example.question]
            pair = Pair(passage, question, example.features)
            if len(pair.passage) and len(pair.question):
                span = pair.passage.covering_tokens(*example.label) if example.label else None
                return Metadata(example, pair, span, position)
            error = f"the {'question' if len(pair.passage) else 'passage'} has no words"
            example = replace(example, error=error, rejection=error)
        # One blank token on each side lets the question keep its place in a batch.
        return Metadata(example, Pair(self._blank(), self._blank(), {}), None, position)

    def _blank(self) -> AnnotatedText:
        layers = {name: (0 if name in ("head", "chunk") else "",) for name in self._layers}
        return AnnotatedText("", np.zeros((1, 2), np.int32), ("",), layers)
