"""From the texts, files and folders that a caller names to indexes of their passages."""

import os
import warnings
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from qafeatures.corpus.checking import check_passage
from qafeatures.corpus.record import Fault
from qafeatures.runtime.calls import QuestionError, ReaderWarning
from qafeatures.runtime.documents.folders import folder_index
from qafeatures.runtime.documents.formats import Unreadable, read_passages
from qafeatures.runtime.documents.index import Index
from qafeatures.runtime.documents.passages import cut

#: A string is always a text, and never the name of a file.
Source = str | os.PathLike[str]
_MOST_NAMED = 10


class SkippedFiles(ReaderWarning):
    """`files` has every path, with its cause. The message names the first few for each cause."""

    def __init__(self, files: Mapping[str, str]) -> None:
        self.files = dict(files)

    def __str__(self) -> str:
        by_cause = defaultdict(list)
        for path, cause in sorted(self.files.items()):
            by_cause[cause].append(path)
        return "Skipped " + "; ".join(f"{_some(x)}: {cause}" for cause, x in by_cause.items()) + "."


@contextmanager
def indexed(sources: Sequence[Source]) -> Iterator[list[Index]]:
    """One index for the texts and files, and each folder's own."""
    paths = {Path(x).expanduser(): None for x in sources if isinstance(x, os.PathLike)}
    for path in paths:
        if not path.exists():
            raise QuestionError(f"The file or folder {path} is missing. Check the path.")
    folders = {path.resolve(): path for path in paths if path.is_dir()}
    with ExitStack() as stack:
        loose = stack.enter_context(closing(Index()))
        skipped: dict[str, str] = {}
        for place, source in enumerate(sources):
            if not isinstance(source, os.PathLike):
                loose.add(cut(place, _checked(source, place)))
        for path in (path for path in paths if not path.is_dir()):
            try:
                loose.add(read_passages(path))
            except Unreadable as error:
                skipped[str(path)] = str(error)
        indexes = [loose]
        for _, folder in sorted(folders.items()):  # every process takes the locks in one order
            indexes.append(index := stack.enter_context(folder_index(folder)))
            skipped |= index.skipped
        if not any(map(len, indexes)):
            causes = f" {SkippedFiles(skipped)}" if skipped else ""
            raise QuestionError(f"There is no text to read.{causes}")
        if skipped:
            warnings.warn(SkippedFiles(skipped), stacklevel=5)
        yield indexes


def _checked(text: object, place: int) -> str:
    """A retriever may give a blank passage among the others."""
    try:
        return "" if isinstance(text, str) and not text.strip() else check_passage(text)
    except Fault as fault:
        raise QuestionError(f"Item {place} of the list: {fault}") from None


def _some(paths: Sequence[str]) -> str:
    rest = len(paths) - _MOST_NAMED
    return ", ".join(paths[:_MOST_NAMED]) + (f" and {rest:,} more" if rest > 0 else "")
