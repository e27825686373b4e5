"""Errors that the user can mend. Each message gives the cause and the fix."""

from collections.abc import Collection


class UserError(Exception):
    """A fault in a file, a config or a request, as opposed to a bug."""


class SetupError(UserError, SystemExit):
    """A run cannot start: a piece is not installed, or the config cannot work.

    It is also a `SystemExit`, so that the stock `allennlp` command, which catches nothing, ends
    on the message and not on a traceback. `except Exception` catches it as usual.
    """

    def __init__(self, message: str) -> None:
        super().__init__(message)
        self.code = f"error: {message}"


class MissingPiece(SetupError):
    """The config is sound, but a file or language data has yet to be fetched."""


def check_choice(key: str, value: object, choices: Collection[str]) -> None:
    if value not in choices:
        raise SetupError(f'{key} cannot be "{value}". Choose from {", ".join(choices)}.')
