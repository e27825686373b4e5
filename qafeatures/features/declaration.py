"""`@qafeatures.feature`, for what cannot be seen from a function. It imports nothing slow."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import TypeVar

F = TypeVar("F", bound=Callable)


@dataclass(frozen=True)
class Declaration:
    layers: Collection[str] = ()
    symmetric: bool = False
    categories: Sequence[str] = ()


def feature(
    function: F | None = None,
    *,
    layers: Collection[str] = (),
    symmetric: bool = False,
    categories: Sequence[str] = (),
) -> Callable:
    """Says more of a feature's function, which stays a plain function.

    `layers` are those of `text.layers` that it reads. A `symmetric` function of a passage and a
    question is also called the other way round, for the question's values. `categories` is a fixed
    list of the strings that it gives, in place of those that the training data has.
    """

    def declare(function: F) -> F:
        names = (layers,) if isinstance(layers, str) else layers
        function.__dict__["_feature"] = Declaration(names, symmetric, categories)
        return function

    return declare(function) if function else declare


def declaration_of(function: Callable) -> Declaration:
    return getattr(function, "_feature", Declaration())
