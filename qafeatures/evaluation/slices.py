"""Ways to group questions, built in or the user's own, for a study's report and for `errors`."""

import inspect
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import ClassVar, NamedTuple, TypeVar

import numpy as np

from qafeatures.corpus import Example
from qafeatures.corpus.example import quote
from qafeatures.errors import UserError
from qafeatures.packages import import_module

_WORD = re.compile(r"\w+")
_QUESTION_WORD = re.compile(r"\b(how many|how much|how|what|which|whom?|whose|when|where|why)\b")
_SAME_KIND = {"whom": "who", "whose": "who", "how much": "how many"}
_FUNCTION_WORD = re.compile(
    r"an?|the|of|in|on|at|to|for|from|by|with|as|and|or|that|this|it|its|s|is|are|was|were|be|been"
    r"|do|does|did|has|have|had|how|many|much|what|which|whom?|whose|when|where|why"
)


class Traits(NamedTuple):
    """One entry for each question."""

    question_words: list[str]
    #: Words in the first gold answer, and 0 for an unanswerable question.
    answer_lengths: list[int]
    overlaps: list[int]


def question_traits(examples: Sequence[Example]) -> Traits:
    """Each question's question word, answer length, and word overlap with its passage."""
    words = {passage: content_words(passage) for passage in {each.passage for each in examples}}
    return Traits(
        [question_word(example.question) for example in examples],
        [
            max(1, len(example.answer_texts[0].split())) if example.answer_texts else 0
            for example in examples
        ],
        [overlap(example.question, words[example.passage]) for example in examples],
    )


def question_word(question: str) -> str:
    """The first of what, which, who, when, where, why, how and "how many", or "other"."""
    found = _QUESTION_WORD.search(question.lower())
    return _SAME_KIND.get(found[1], found[1]) if found else "other"


def content_words(text: str) -> set[str]:
    """The text's distinct words in lower case, without function words."""
    words = {word.casefold() for word in _WORD.findall(text)}
    return {word for word in words if not _FUNCTION_WORD.fullmatch(word)}


def overlap(question: str, passage_words: set[str]) -> int:
    """The percentage of the question's content words that the passage has, rounded down."""
    words = content_words(question)
    return 100 * len(words & passage_words) // len(words) if words else 0


def matched_spans(question: str, passage: str) -> Iterator[tuple[int, int]]:
    """Where the passage repeats one of the question's content words."""
    words = content_words(question)
    return (found.span() for found in _WORD.finditer(passage) if found[0].casefold() in words)


#: Each group's name, and the smallest value in it.
_LENGTHS = {"1 word": 1, "2 words": 2, "3 to 4": 3, "5 to 8": 5, "9 or more": 9}
_OVERLAPS = {"under 50%": 0, "50 to 74%": 50, "75 to 99%": 75, "100%": 100}

#: By each group's name, which questions are in it.
Groups = dict[str, np.ndarray]
_Class = TypeVar("_Class", bound="type[Slice]")


class Slice:
    """A way to group questions. Register a subclass, or write `group` as a plain function.

    Example:
        @Slice.register("has_digits")
        class HasDigits(Slice):
            def group(self, example):
                return any(char.isdigit() for char in example.question)
    """

    #: The heading in the report. The default is the name by which the slice was asked for.
    title: str | None = None
    _registered: ClassVar[dict[str, type["Slice"]]] = {}

    def group(self, example: Example) -> str | bool | None:
        """The name of the question's group, or None to leave it out."""
        raise NotImplementedError

    @classmethod
    def register(cls, name: str, exist_ok: bool = False) -> Callable[[_Class], _Class]:
        """A decorator that lets studies and `errors --slices` ask for a subclass by `name`.

        With `exist_ok`, it replaces another class of that name.
        """

        def add(subclass: _Class) -> _Class:
            other = cls._registered.get(name, subclass)
            if not exist_ok and repr(other) != repr(subclass):  # a module may be imported again
                raise UserError(f"{other.__name__} is already the slice {quote(name)}. Rename one.")
            cls._registered[name] = subclass
            return subclass

        return add

    @classmethod
    def by_name(cls, name: str | Callable[..., object]) -> type["Slice"]:
        """The slice for a registered name, a subclass, or a function of an example.

        A subclass or a function may be given itself, or as "module:name".
        """
        found = cls._registered.get(name) or _imported(name) if isinstance(name, str) else name
        if inspect.isclass(found) and issubclass(found, Slice):
            return found
        if callable(found):
            own_name = getattr(found, "__name__", "slice")
            title = (inspect.getdoc(found) or own_name).partition("\n")[0].removesuffix(".")
            return type(own_name, (Slice,), {"title": title, "group": staticmethod(found)})
        raise UserError(
            f"there is no slice {quote(name)}. Name a function of an example as module:function, "
            "or register a qafeatures.study.slices.Slice and name its package with "
            "--include-package."
        )


def _imported(path: str) -> object:
    module, _, name = path.replace(":", ".").rpartition(".")
    is_path = module and all(map(str.isidentifier, module.split(".")))
    return getattr(import_module(module), name, None) if is_path else None


class _Document(Slice):
    title = "Document"

    def group(self, example: Example) -> str:
        return example.document


Slice.register("document")(_Document)


def own_groups(chosen: Slice, examples: Sequence[Example]) -> tuple[list[str], list[int]]:
    """Apply a user's slice and number its groups. An error names the question that caused it."""
    groups = []
    for example in examples:
        try:
            groups.append(chosen.group(example))
        except Exception as error:
            raise UserError(
                f"the slice {type(chosen).__name__} failed on the question {quote(example.id)}. "
                f"{type(error).__name__}: {error}"
            ) from error
    return number_groups(groups)


def number_groups(groups: Sequence[object]) -> tuple[list[str], list[int]]:
    """The groups' names, and each question's place among them, or -1 where its group is None."""
    names = [
        None if g is None else {"True": "yes", "False": "no"}.get(str(g), str(g)) for g in groups
    ]
    order = sorted({name for name in names if name is not None}, key=lambda n: (n != "yes", n))
    places = {name: place for place, name in enumerate(order)}
    return order, [-1 if name is None else places[name] for name in names]


def as_masks(names: Sequence[str], members: Sequence[int]) -> Groups:
    """What `number_groups` gives, as a mask over the questions for each group."""
    places = np.array(members)
    return {name: places == place for place, name in enumerate(names)}


def built_in(
    question_words: Sequence[str], answer_lengths: Sequence[int], overlaps: Sequence[int]
) -> dict[str, Groups]:
    """The built-in slices by title, from the columns of `question_traits`. Some may be empty."""
    words, lengths = np.array(question_words), np.array(answer_lengths)
    return {
        "Question word": {word: words == word for word, _ in Counter(question_words).most_common()},
        "Answer length": _bins(answer_lengths, _LENGTHS),
        "Answerability": {"answerable": lengths > 0, "unanswerable": lengths == 0},
        "Question-passage overlap": _bins(overlaps, _OVERLAPS),
    }


def _bins(values: Sequence[int], floors: dict[str, int]) -> Groups:
    numbers = np.digitize(values, list(floors.values()))
    return {name: numbers == number for number, name in enumerate(floors, start=1)}
