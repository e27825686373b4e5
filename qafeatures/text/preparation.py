"""From examples to tokens and token labels, annotating each distinct text once."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from qafeatures.corpus import Example
from qafeatures.corpus.precomputed import needing_features
from qafeatures.text.annotated import AnnotatedText
from qafeatures.text.cache import AnnotationCache
from qafeatures.text.pair import Metadata, Pair
from qafeatures.text.tagger import Tagger
from qafeatures.text.tokenizer import Tokenizer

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
