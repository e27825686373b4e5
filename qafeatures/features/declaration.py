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
    """Declare what a trial of a feature's function cannot show. It stays a plain function.

    Args:
        function: The function, where the decorator is used without parentheses.
        layers: The names in `text.layers` that it reads, if it reads one of only some texts.
        symmetric: For a function of a passage and a question: also call it with the two swapped,
            to give the question's tokens their values.
        categories: A fixed list of the strings that it gives, in place of those that the training
            data has. Any other string gets zeros.

    Returns:
        The function, or a decorator.

    Example:
        >>> @feature(symmetric=True)
        ... def shared(text, other):
        ...     return [word in other.words for word in text.words]
    """

    def declare(function: F) -> F:
        names = (layers,) if isinstance(layers, str) else layers
        function.__dict__["_feature"] = Declaration(names, symmetric, categories)
        return function

    return declare(function) if function else declare


def declaration_of(function: Callable) -> Declaration:
    """What the decorator says of a function, or the defaults if it has none."""
    return getattr(function, "_feature", Declaration())
