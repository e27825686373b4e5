"""From raw text to a graph's inputs, through the code that training uses."""

import copy
import threading
import uuid
from collections.abc import Collection, Sequence
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import regex
from numpy.typing import NDArray

from qafeatures.corpus import Example
from qafeatures.errors import MissingPiece
from qafeatures.features.base import (
    Feature,
    PlainVocabulary,
    Vocabulary,
    checked_values,
    model_type,
    unshuffled,
)
from qafeatures.features.catalogue import build_feature
from qafeatures.features.function import FunctionFeature
from qafeatures.runtime.manifest import ExportManifest, read_namespaces
from qafeatures.runtime.trust import check_export
from qafeatures.text.annotated import AnnotatedText
from qafeatures.text.pair import Metadata, Normalization, Pair, Preparer
from qafeatures.text.tagger import SpacyTagger, Tagger
from qafeatures.text.tokenizer import PipelineTokenizer, Tokenizer

_GLUE = regex.compile(
    r"""
      ://\S++ (*SKIP)(*FAIL)                                 # an address stays whole
    | \x1b\[[\d;]*m                                          # a log's colour codes
    | (?<=[^\s:]) \.?[,;:] (?=\p{L})                         # no.:AB and 77120,shipped
    | (?<=[^\s\d:]) [,;:] (?=\d)                             # total:12, but not 1,000 or 3:30
    | (?<=[\d)"”]|\p{Lu}{2}) \. (?=\p{Lu}\p{Ll})             # 2019.Wren
    | (?<=[\p{L}\d]) [!?()] (?=[\p{L}\d]{2})                 # Halloway(2019)
    | (?<=\S) \| | \| (?=\S)                                 # a table's cells
    """,
    regex.VERBOSE,
)
#: A footnote's mark that stands apart from the word before it, as extraction writes it.
_NOTE_MARK = regex.compile(r"(?<=\S )[⁰¹²³⁴-⁹ᵃ-ᶻ][⁰¹²³⁴-⁹ᵃ-ᶻⁱ⁻˒]*+(?![\w/⁄])")


class Unglued(Tokenizer):
    """The tokens of `tokenizer`, cut at gluing punctuation, and without the marks of footnotes.

    This cuts apart words as in "no.:AB-77120,shipped", so that an answer may end there. Only an
    exported reader does so. Training keeps its tokens, so that stored runs stay comparable.
    """

    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer, self.language = tokenizer, tokenizer.language
        self.signature = f"{tokenizer.signature} unglued"

    def __call__(self, text: str) -> NDArray[np.int32]:
        parts, start = [], 0
        for mark in _GLUE.finditer(text):
            if start < mark.start():
                parts.append(self._tokenizer(text[start : mark.start()]) + start)
            parts.append(np.array([mark.span()], np.int32))
            start = mark.end()
        offsets = np.concatenate([*parts, self._tokenizer(text[start:]) + start])
        edges = [edge for mark in _NOTE_MARK.finditer(text) for edge in mark.span()]
        in_mark = np.searchsorted(edges, offsets[:, 0], side="right") % 2 == 1
        return offsets[~in_mark]


#: The name of the words' own indexer, and of the one array that each of our features gives.
WORDS = "tokens"
#: Beside it, the words' vectors.
VECTORS = "tokens.vectors"

_ONE_TAGGING_AT_A_TIME = threading.Lock()


class TextInputs:
    """An export's tokenizer, annotator and features, built once its code has passed the checks.

    Args:
        folder: The export.
        manifest: Its manifest.
        packages: The packages and files whose code the user has allowed it to run.
    """

    def __init__(
        self, folder: Path, manifest: ExportManifest, packages: Sequence[str] = ()
    ) -> None:
        check_export(folder, manifest, packages)
        self._loaded = sorted(
            (p.name, p.stat().st_mtime_ns) for p in folder.iterdir() if p.is_file()
        )
        self._keys = keys = manifest.text
        namespaces = read_namespaces(folder)
        self.features: dict[str, Feature] = {
            name: build_feature(config, folder)
            for name, config in keys.token_indexers.items()
            if name not in manifest.own.features
        }
        self.vocabulary: Vocabulary
        self._own = None
        if manifest.own.modules:
            try:
                from qafeatures.data.own_code import OwnParts
            except ModuleNotFoundError as error:
                raise MissingPiece(
                    f"This reader runs code from {', '.join(manifest.own.modules)}, which needs "
                    f"the training stack ({error}). Run `qafeatures setup`."
                ) from None
            self._own = OwnParts(folder, manifest, namespaces, packages)
            self.features |= self._own.features
            self.vocabulary = self._own.vocabulary
        else:
            self.vocabulary = PlainVocabulary(namespaces)
        self._tagger = (self._own and self._own.annotator) or _tagger(keys.annotator)
        for layer in keys.layers:
            self._tagger.signature(layer)
        self._tokenizer = Unglued(
            PipelineTokenizer(keys.tokenizer) if keys.tokenizer else Tokenizer()
        )
        self._threads = threading.local()

    @property
    def provenance(self) -> list[object]:
        """What decides the reader's answers beside its folder's present contents: which files were
        there when it was loaded, and the keys of any code that it runs from elsewhere."""
        functions = map(unshuffled, self.features.values())
        keys = [each.key for each in functions if isinstance(each, FunctionFeature)]
        if self._own and not self._own.is_copy:  # such classes may depend on anything
            keys.append(uuid.uuid4().hex)
        return [self._loaded, *keys]

    def with_layers(self, layers: Collection[str]) -> "TextInputs":
        """The same inputs, whose texts have these annotations too."""
        if not (added := sorted(set(layers) - set(self._keys.layers))):
            return self
        for layer in added:
            self._tagger.signature(layer)
        twin = copy.copy(self)
        twin._keys = self._keys.model_copy(update={"layers": [*self._keys.layers, *added]})
        twin._threads = threading.local()
        return twin

    def prepare(self, examples: Sequence[Example]) -> list[Metadata]:
        """Tokenize and annotate. The last passage that this thread saw is not annotated again."""
        keys = self._keys
        if not hasattr(self._threads, "prepare"):
            normalize = Normalization(keys.lowercase, keys.drop_punctuation)
            needs = {name for feature in self.features.values() for name in feature.needs}
            self._threads.prepare = Preparer(
                self._tagger, keys.layers, normalize, None, self._tokenizer, needs
            )
        with _ONE_TAGGING_AT_A_TIME if keys.layers else nullcontext():
            questions = self._threads.prepare(list(enumerate(examples)))
        self._threads.prepare.keep_only(example.passage for example in examples[-1:])
        return questions

    def arrays(self, text: AnnotatedText, pair: Pair) -> dict[str, NDArray]:
        """The features' values on one side of the pair, under names like "exact_match.tokens"."""
        arrays = self._own.stock_arrays(text, pair) if self._own else {}
        for name, feature in self.features.items():
            values = checked_values(feature, text, pair, self.vocabulary)
            arrays[f"{name}.{WORDS}"] = values.astype(model_type(values))
        return arrays


def _tagger(config: dict) -> Tagger:
    keys = dict(config)
    if keys.pop("type") == "spacy":
        return SpacyTagger(**keys)
    from qafeatures.text.nltk_tagger import NltkTagger  # slow to import

    return NltkTagger(**keys)
