"""What the plots call things. A paper's, which are one column wide, use the study's labels."""

from qafeatures.pages.figures import COLUMN
from qafeatures.study.report import phrases
from qafeatures.study.storage.manifest import Design


def display(design: Design, name: str, width: float) -> str:
    return phrases.label(design, name) if width == COLUMN else name


def at_largest_size(design: Design) -> str:
    """A second line for the label of an axis that shows one size of several."""
    return f"\nwith {design.largest_size:,} training questions" if design.sizes else ""
