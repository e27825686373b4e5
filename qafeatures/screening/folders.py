"""The output folders of `screen` and `errors`, which must hold nobody else's files."""

from pathlib import Path

from qafeatures.corpus.outputs import has_mark
from qafeatures.errors import UserError

PAGE = "report.html"
#: The first key of each command's JSON.
MARK = "qafeatures"


def require_free(folder: Path, command: str, *others: str) -> None:
    """A study writes files of the same names, and the user's input may be COMMAND.json."""
    if folder.exists() and not folder.is_dir():
        raise UserError(f"{folder} is a file. Give a folder with -o.")
    data, page = folder / f"{command}.json", folder / PAGE
    ours = dict.fromkeys([data, *(folder / name for name in others)], has_mark(data, MARK))
    ours[page] = page.is_file() and f">qafeatures {command}<".encode() in page.read_bytes()
    for path, is_ours in ours.items():
        if path.exists() and not is_ours:
            raise UserError(f"this would overwrite {path}. Give another place with -o.")
