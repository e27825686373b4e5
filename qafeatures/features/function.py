"""A plain function as a feature.

It takes one text, or a passage and a question, and gives a number, a row of numbers or a string
for each token of the first. Its parameters that have defaults are options, which a config may set.
"""

import inspect
import reprlib
import traceback
import uuid
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from itertools import repeat
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qafeatures.errors import MissingPiece
from qafeatures.features import finding, words
from qafeatures.features.base import (
    UNKNOWN_ID,
    Counts,
    Feature,
    FeatureError,
    Vocabulary,
    add_counts,
    as_array,
    first_paragraph,
    look_up,
)
from qafeatures.features.declaration import declaration_of
from qafeatures.features.trial import RARITY, spaced_text, trial_texts
from qafeatures.features.user_code import UserCode
from qafeatures.text.annotated import LAYERS, AnnotatedText, MissingLayer
from qafeatures.text.pair import Pair
from qafeatures.text.tagger import Tagger

#: A function's result for one side: numbers, or strings that have yet to be numbered.
Result = NDArray | Sequence[str]
#: The vocabulary's namespace that ranks the training data's lower-cased words.
_RANKED = "ranked_words"
#: The functions that have a `type` of their own in a config, with the arguments that it stands for.
SHORTHANDS: dict[str, dict[str, Any]] = {
    "exact_match": {"function": "exact_match"},
    "lemma_match": {"function": "lemma_match"},
    "stem_match": {"function": "stem_match"},
    "best_sentence": {"function": "best_sentence"},
    "term_frequency": {"function": "term_frequency"},
    "shape": {"function": "shape", "namespace": "shapes"},
    "pos": {"function": "pos"},
    "entity": {"function": "entity"},
    "lowercase_words": {"function": words.lowercase_words, "namespace": "common_words"},
    "layer": {"function": words.layer},
}


class FunctionFeature(Feature):
    """Runs a function as a feature. It is first tried on one small question, which shows what kind
    of value it gives and what it depends on, and raises FeatureError for most mistakes.

    Args:
        function: A name in the library, "module:name", or the function itself.
        options: Values for the function's parameters that have defaults.
        namespace: The vocabulary's namespace for the strings that it gives.
        question_value: What the question's tokens get from a function of a passage and a question.
        code: The import to take a user's module from. By default, its file as it is now.
    """

    def __init__(
        self,
        function: str | Callable,
        options: Mapping[str, Any] | None = None,
        namespace: str | None = None,
        question_value: float = 0.0,
        code: UserCode | None = None,
    ) -> None:
        super().__init__()
        self.options, self._question_value = dict(options or {}), question_value
        #: What a config calls it, or None if no module's file defines it.
        self.reference = function if isinstance(function, str) else finding.reference_to(function)
        if finding.is_held(function):
            self.reference = None
        #: The same with its options.
        self.label = finding.label_of(self.reference or "", options)
        module = finding.module_of(function)
        #: The private import that it runs in, if it was named as "module:name".
        self.code = (code or finding.code_for(module, self.label)) if module else None
        if isinstance(function, str):
            function = finding.find_function(function, self.code)
        self.function = function
        own_name = getattr(finding.defined(function), "__name__", type(function).__name__)
        self.name = (self.reference or own_name).rpartition(":")[2]
        self._declared = declaration_of(finding.defined(function))
        self._fixed = {name: number for number, name in enumerate(self._declared.categories, 1)}
        self._is_of_pair = self._count_texts() == 2
        self._try()
        #: Changes whenever its values may. A function that is given as an object can read any
        #: variable of a notebook, so its key is never used again.
        self.key = self.label
        if self.code:
            self.key += f" {self.code.digest()}"
        elif not self.reference or finding.module_of(self.reference):
            self.key += f" {uuid.uuid4().hex}"

        suffix = zlib.crc32(repr(sorted(self.options.items())).encode()) if options else ""
        counted = self.gives_ids and not self._fixed
        self.namespace = (namespace or f"{self.name}_values{suffix}") if counted else None
        if counted and self.reads_rarity:
            raise FeatureError(
                f"{self} reads rarity, so declare its `categories`, or give numbers."
            )

    def __str__(self) -> str:
        return f"The feature {self.name}"

    def __getstate__(self) -> dict[str, Any]:
        """A privately imported function cannot be pickled, so it is found again."""
        return vars(self) | ({"function": None} if self.code else {})

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if self.code and self.reference:
            self.function = finding.find_function(self.reference, self.code)

    def describe(self) -> str:
        function = finding.defined(self.function)
        if self.reference == "exact_match" and self.options.get("cased") is False:
            function = finding.find_function("uncased_match")
        return first_paragraph(function.__doc__)

    @property
    def file(self) -> Path | None:
        """The file of the user's module that defines it, if it has one."""
        if not finding.module_of(self.reference):
            return None
        return Path(finding.defined(self.function).__code__.co_filename)

    @property
    def folder(self) -> Path | None:
        """The folder from which that module is imported."""
        module = finding.module_of(self.reference)
        return finding.folder_of(module, self.file) if module else None

    def from_its_file(self) -> "FunctionFeature":
        """The same feature as a stored model would run it, which is from a private import.

        Where that import gives other values, as after a notebook has changed one of the module's
        variables, the result is a feature that has no file.
        """
        if self.code or not (module := finding.module_of(self.reference)):
            return self
        code = finding.code_for(module, self.label, self.folder)
        found = FunctionFeature(str(self.reference), self.options, code=code)
        if not np.array_equal(found.sample, self.sample):
            found = FunctionFeature(finding.hold(self.function), self.options)
        found.name = self.name
        return found

    def require_file(self, use: str) -> str:
        """Its reference. Raises FeatureError if it has none, saying that `use` needs one."""
        if not self.reference:
            raise FeatureError(
                f"{use} needs the feature {self.name} to be in a file, so that it can run it "
                'later. Move the function to one, such as ideas.py, and pass "ideas.py" instead.'
            )
        return self.reference

    def named_paths(self) -> dict[str, str | Path]:
        """The options that name a file or a folder, defaults too: those that end in "_file"."""
        parameters = inspect.signature(self.function).parameters
        options = {name: each.default for name, each in parameters.items()} | self.options
        return {
            name: path
            for name, path in sorted(options.items())
            if name.endswith("_file") and path and isinstance(path, str | Path)
        }

    @property
    def width(self) -> int:
        return self._row[0] if self._row else 1

    @property
    def fixed_categories(self) -> int:
        return len(self._fixed)

    def pair_values(self, text: AnnotatedText, pair: Pair, vocabulary: Vocabulary) -> NDArray:
        if not self._is_of_pair:
            return text.once(self, vocabulary, partial(self._values, text, pair, vocabulary))
        if text is pair.passage or self._declared.symmetric:
            return self._values(text, pair, vocabulary)
        return self._filled(len(text), self._question_value)

    def results(self, pair: Pair) -> list[Result | None]:
        """For the passage and the question, to be kept in `pair.computed`."""
        both = self._declared.symmetric or not self._is_of_pair
        question = self._result(pair.question, pair) if both else None
        return [self._result(pair.passage, pair), question]

    def count(self, text: AnnotatedText, counter: Counts) -> None:
        if self.reads_rarity:
            add_counts(counter, _RANKED, text.lowercase_words)

    def count_pair(self, pair: Pair, counter: Counts) -> None:
        if not self.namespace:
            return
        for text, result in zip((pair.passage, pair.question), self.results(pair), strict=True):
            add = partial(add_counts, counter, self.namespace, result or ())
            if self._is_of_pair:
                add()
            else:
                text.once(f"counting {self.key}", counter, add)

    def check_annotator(self, annotator: Tagger) -> None:
        """Fixed categories that stand for a layer's labels must hold the annotator's."""
        if not self._fixed or self._is_of_pair or len(self.layers) != 1 or self.reads_rarity:
            return
        (layer,) = self.layers
        if labels := sorted(annotator.known_labels(layer)):
            lost = sorted({*self._run(spaced_text(labels, {layer: labels}))} - {*self._fixed, ""})
            if len(lost) > 1:  # a single one is still told from the rest, by its id of 0
                raise FeatureError(
                    f"{self} has a fixed English list, which lacks {len(lost)} of the pipeline's "
                    f"labels, such as {lost[0]} and {lost[1]}. Use features.pipeline_"
                    f"{'entities' if layer == 'entity' else 'tags'}() in its place."
                )

    def display(self, values: NDArray, vocabulary: Vocabulary) -> list[str]:
        if self.namespace:
            ids = values.tolist()
            return [vocabulary.get_token_from_index(i, self.namespace) if i else "" for i in ids]
        if self._fixed:
            names = ["?", *self._fixed]
            return [names[number] for number in values]
        return super().display(values, vocabulary)

    def _try(self) -> None:
        read = set(self._declared.layers)
        self._check_layers(read)
        texts = trial_texts(read)[: 1 + self._is_of_pair]
        self._arguments = dict(self.options)
        with self.code.trying(self.label) if self.code else nullcontext():
            if self.code:
                self._arguments |= {n: self.code.path_for(p) for n, p in self.named_paths().items()}
            given = self._run(*texts)
        self._check_layers(read)
        self.reads_rarity, self.layers = RARITY in read, sorted(read - {RARITY})
        self.gives_ids = any(_strings_among(given))
        self._row = () if self.gives_ids else as_array(self, given).shape[1:2]
        #: What it gave in its trial.
        self.sample = self._check(given, texts[0])

    def _values(self, text: AnnotatedText, pair: Pair, vocabulary: Vocabulary) -> NDArray:
        result = self._result(text, pair, vocabulary)
        if isinstance(result, np.ndarray):
            return result
        if self.namespace:
            return look_up(vocabulary, self.namespace, result)
        return np.array([self._fixed.get(name, 0) for name in result], np.int32)

    def _filled(self, tokens: int, value: float) -> NDArray:
        if self.gives_ids:
            return np.zeros(tokens, np.int32)
        return np.full((tokens, *self._row), value, np.float32)

    def _result(
        self, text: AnnotatedText, pair: Pair, vocabulary: Vocabulary | None = None
    ) -> Result:
        if not text.text:  # the blank that stands for a question which cannot be read
            return [""] if self.gives_ids else self._filled(1, 0)
        if known := pair.computed.get(self.key):
            return known[text is pair.question]
        texts = [text, pair.passage if text is pair.question else pair.question]
        texts = texts[: 1 + self._is_of_pair]
        if self.reads_rarity and vocabulary:
            texts = [
                each.once(RARITY, vocabulary, partial(_ranked, each, vocabulary)) for each in texts
            ]
        elif not self._is_of_pair:
            return text.once(self.key, None, lambda: self._check(self._run(text), text))
        return self._check(self._run(*texts), text)

    def _run(self, *texts: AnnotatedText) -> Any:
        with self.code.running() if self.code else nullcontext():
            return self._call(texts)

    def _call(self, texts: Sequence[AnnotatedText]) -> Any:
        try:
            given = self.function(*texts, **self._arguments)
            return list(given) if isinstance(given, Iterator) else given
        except MissingPiece as error:
            raise MissingPiece(f"{self} cannot run. {error}") from error
        except MissingLayer as error:
            (layer,) = error.args
            self._check_layers({layer})
            raise FeatureError(
                f'{self} reads the layer "{layer}" of only some texts. '
                f'Put @qafeatures.feature(layers=["{layer}"]) above it.'
            ) from None
        except Exception as error:
            code = getattr(finding.defined(self.function), "__code__", None)
            own = code.co_filename if code else type(self.function).__name__
            what, hint = repr(texts[0].text[:60]), ""
            if not hasattr(self, "sample"):
                what, hint = "a trial text", '. If it is a helper, start its name with "_".'
            frames = traceback.extract_tb(error.__traceback__)
            place = next((f", line {f.lineno}" for f in reversed(frames) if f.filename == own), "")
            raise FeatureError(
                f"{self} failed on {what} ({own}{place}): {type(error).__name__}: {error}{hint}"
            ) from error

    def _check(self, given: Any, text: AnnotatedText) -> Result:
        result: Result
        if self.gives_ids:
            fits = all(_strings_among(given))
            result = list(given) if fits else []
        else:
            result = as_array(self, given)
            fits = result.shape[1:] == self._row
            if result.dtype != bool:  # whole numbers too, which a model would take for ids
                with np.errstate(over="ignore"):
                    result = result.astype(np.float32, copy=False)
        if not fits:
            raise FeatureError(
                f"{self} gave {reprlib.repr(given)}. Give every token of every text the same kind "
                "of value: a number, a row of one width, or a string, which may be empty."
            )
        if len(result) != len(text):
            raise FeatureError(
                f"{self} gave {len(result)} values for a text of {len(text)} tokens. Give one for "
                f"each of {'the passage' if self._is_of_pair else 'the text'}'s `words`."
            )
        return result

    def _count_texts(self) -> int:
        signature = inspect.signature(self.function)
        texts = [
            each
            for each in signature.parameters.values()
            if each.default is each.empty and each.kind <= each.POSITIONAL_OR_KEYWORD
        ]
        if len(texts) not in (1, 2):
            raise FeatureError(
                f"{self} must take (text) or (passage, question), not {signature}. Give any "
                "other parameter a default."
            )
        try:
            signature.bind(*texts, **self.options)
        except TypeError as error:
            raise FeatureError(f"{self} cannot take its options: {error}.") from None
        return len(texts)

    def _check_layers(self, names: set[str]) -> None:
        if unknown := names - {*LAYERS, RARITY}:
            raise FeatureError(
                f"{self} asks for the layer {min(map(repr, unknown))}. "
                f"Choose from {', '.join(LAYERS)} and {RARITY}."
            )


def function_keys(type_name: str, keys: Mapping[str, Any]) -> dict[str, Any]:
    """`FunctionFeature`'s arguments for an indexer's config, given as its `type` and other keys."""
    if type_name == "function":
        return dict(keys)
    own = {key: keys[key] for key in ("namespace", "question_value") if key in keys}
    options = {key: value for key, value in keys.items() if key not in own}
    return {**SHORTHANDS[type_name], **own, "options": options}


def _ranked(text: AnnotatedText, vocabulary: Vocabulary) -> AnnotatedText:
    """With rarity: the logarithm of a word's rank by count, over that of the last rank plus one.

    So the commonest word has 0, and one that the training data lacks has 1.
    """
    ranks = look_up(vocabulary, _RANKED, text.lowercase_words) - UNKNOWN_ID
    unseen = max(2, len(vocabulary.get_token_to_index_vocabulary(_RANKED)) - UNKNOWN_ID)
    rarity = np.log(np.where(ranks, ranks, unseen)) / np.log(unseen)
    return replace(text, layers={**text.layers, RARITY: tuple(rarity.tolist())})


def _strings_among(given: Any) -> Iterable[bool]:
    """Whether each of its values is a string."""
    if isinstance(given, list | tuple) or np.ndim(given) == 1:
        return map(isinstance, given, repeat(str))
    return [False]
