"""Errors that the user can mend. Each message gives the cause and the fix."""

from collections.abc import Collection, Mapping
from numbers import Integral, Real
from typing import Any

from qafeatures import __version__


class UserError(Exception):
    """A fault in a file, a config or a request, as opposed to a bug."""


class SetupError(UserError):
    """A run cannot start: a piece is not installed, or the config cannot work."""

    def __init__(self, message: str) -> None:
        super().__init__(message)
        #: The line that an `allennlp` command ends on. It may add advice about flags.
        self.code = f"error: {message}"


class MissingPiece(SetupError):
    """The config is sound, but a file or language data has yet to be fetched."""


def refuse_newer(what: object, stored: Mapping[str, Any], newest: int) -> None:
    """`stored` is a file's JSON, which has `format_version` and may name its release."""
    if (found := stored["format_version"]) > newest:
        writer = f", from qafeatures {stored['qafeatures']}" if "qafeatures" in stored else ""
        raise SetupError(
            f"{what} has format {found}{writer}, and qafeatures {__version__} reads formats up to "
            f"{newest}. Upgrade qafeatures."
        )


def check_choice(key: str, value: object, choices: Collection[str]) -> None:
    if value not in choices:
        raise SetupError(f'{key} cannot be "{value}". Choose from {", ".join(choices)}.')


def check_probability(key: str, value: object) -> None:
    if not (isinstance(value, Real) and 0 <= float(value) <= 1):
        raise SetupError(f"{key} must be a number from 0 to 1, not {value!r}.")


def check_count(key: str, value: object) -> None:
    if not (isinstance(value, Integral) and int(value) >= 1):
        raise SetupError(f"{key} must be a whole number of at least 1, not {value!r}.")
