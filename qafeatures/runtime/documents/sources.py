"""Indexes the texts, files and folders that a caller names, and reports what could not be read."""

import os
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from qafeatures.corpus.checking import check_passage
from qafeatures.corpus.example import Fault
from qafeatures.runtime.calls import QuestionError
from qafeatures.runtime.documents.index import Index
from qafeatures.runtime.documents.passages import cut
from qafeatures.runtime.documents.stored import delete_abandoned, folder_index, stored_document
from qafeatures.runtime.extraction.document import Unreadable
from qafeatures.runtime.spans.lines import Line

#: A text, the path of a file or folder, or an index that the caller keeps between questions.
#: A string is always a text, and never the name of a file.
Source = str | os.PathLike[str] | Index
#: A warning gives no more causes than this, and no more files for each cause.
_MOST_NAMED = 10


@contextmanager
def indexed(sources: Sequence[Source]) -> Iterator[list[Index]]:
    """Gives one index for all the texts and files among `sources`, and one for each folder.

    Raises:
        QuestionError: A path is missing, a text is not valid, or there is no text at all.
    """
    paths = {Path(x).expanduser(): None for x in sources if isinstance(x, os.PathLike)}
    if paths:
        delete_abandoned()
    for path in paths:
        if not path.exists():
            raise QuestionError(f"The file or folder {path} is missing. Check the path.")
    folders = {path.resolve(): path for path in paths if path.is_dir()}
    with ExitStack() as stack:
        loose = stack.enter_context(closing(Index()))
        indexes = [loose]
        for number, source in enumerate(sources):
            if isinstance(source, Index):
                indexes.append(source)
            elif not isinstance(source, os.PathLike):
                loose.add(cut(number, _checked(source, number)))
        for path in (path for path in paths if not path.is_dir()):
            try:
                loose.add_file(str(path), stored_document(path))
            except Unreadable as error:
                loose.skipped[str(path)] = str(error)
        for _, folder in sorted(folders.items()):  # every process takes the locks in one order
            indexes.append(stack.enter_context(folder_index(folder)))
        if not any(map(len, indexes)):
            causes = with_unread_files({}, indexes).get("warning", "")
            raise QuestionError(f"There is no text to read. {causes}".strip())
        yield indexes


def with_unread_files(line: Line, indexes: Sequence[Index]) -> Line:
    """Adds to an output line the files that `indexes` skipped, or could read only in part.

    Its `warning` names the first few of them, and `unread` maps every one to its cause.
    """
    skipped = {path: cause for index in indexes for path, cause in index.skipped.items()}
    incomplete = {path: cause for index in indexes for path, cause in index.incomplete.items()}
    if not (skipped or incomplete):
        return line
    sentences = [
        line.get("warning"),
        incomplete and f"Could not read all of {_by_cause(incomplete)}.",
        skipped and f"Skipped {_by_cause(skipped)}.",
    ]
    warning = " ".join(str(sentence) for sentence in sentences if sentence)
    return line | {"warning": warning, "unread": incomplete | skipped}


def _checked(text: object, number: int) -> str:
    """A blank text is allowed, since a retriever may give one among the others."""
    try:
        return "" if isinstance(text, str) and not text.strip() else check_passage(text)
    except Fault as fault:
        raise QuestionError(f"Item {number} of the list: {fault}") from None


def _by_cause(files: Mapping[str, str]) -> str:
    groups = defaultdict(list)
    for path, cause in sorted(files.items()):
        groups[cause].append(path)
    return _first_few([f"{_first_few(paths, ', ')}: {x}" for x, paths in groups.items()], "; ")


def _first_few(items: Sequence[str], separator: str) -> str:
    rest = len(items) - _MOST_NAMED
    more = [f"and {rest:,} more"] if rest > 0 else []
    return separator.join([*items[:_MOST_NAMED], *more])
