"""A file's text, with the places by which a person can find each part of it."""

from dataclasses import dataclass
from typing import Literal

Unit = Literal["line", "page", "paragraph"]


class Unreadable(Exception):
    """Why a file gives no text. It reads well after "FILE: "."""


@dataclass(frozen=True)
class Document:
    """The text of a file.

    Attributes:
        text: What a person sees in the file. A blank line ends each paragraph.
        unit: What the places in the file are counted in, from 1.
        breaks: The offsets in `text` at which the second and each later page or paragraph begins.
            An empty page repeats an offset. Lines have no breaks, as they are counted in `text`.
        warning: What could not be read, if anything. It reads well after "FILE: ".
    """

    text: str
    unit: Unit = "line"
    breaks: tuple[int, ...] = ()
    warning: str | None = None
