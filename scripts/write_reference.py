"""Rebuild the manual's reference from the docstrings: python -m scripts.write_reference

Each page keeps its opening words. Everything after its `<!-- generated ... -->` line is rewritten.
"""

import inspect
import re
import sys
import textwrap
from collections.abc import Callable, Iterator
from pathlib import Path

from more_itertools import map_reduce

import qafeatures
from qafeatures import corpus
from qafeatures.features.base import first_paragraph
from qafeatures.features.finding import library_functions
from qafeatures.results import Result
from qafeatures.runtime.reader import Reader

REFERENCE = Path(__file__).resolve().parents[1] / "docs/reference"
MARK = "<!-- generated from the docstrings by `python -m scripts.write_reference` -->\n"
#: A section of a Google-style docstring, such as "Args:" with its indented lines.
SECTION = re.compile(r"^(\w+):\n((?: {4}.*\n?|\n)+)", re.MULTILINE)
#: The sections that list names, each with the heading of its table's first column.
TABLES = {"Args": "Parameter", "Attributes": "Attribute", "Raises": "Raises"}
READER_METHODS = ("__call__", "search", "answer", "explain", "candidates", "marks", "trained_on")


def library_page() -> Iterator[str]:
    """A table of features for each module of the library."""
    functions = library_functions()
    for module, names in map_reduce(functions, lambda name: functions[name].__module__).items():
        yield f"## {module.rpartition('.')[2].replace('_', ' ').capitalize()}"
        source = f"../../{module.replace('.', '/')}.py"
        yield f"{first_paragraph(sys.modules[module].__doc__)} ([Source]({source}))"
        rows = {}
        for name in names:
            options = [each for each in parameters(functions[name]) if "=" in each]
            call = f"{name}({', '.join(options)})" if options else name
            rows[call] = first_paragraph(functions[name].__doc__)
        yield table("Feature", "Its value for a word", rows)


def python_page() -> Iterator[str]:
    """The package's functions with their results, the reader's methods, and `corpus`."""
    for name in qafeatures.__all__:
        function = getattr(qafeatures, name)
        yield from entry(f"## `{name}`", f"qafeatures.{name}", function)
        if result := result_class(function):
            yield f"### The result of `{name}`"
            yield from docstring(result)
            members = {"rows": result.rows, "save(folder)": result.save}
            meanings = {call: inspect.getdoc(member) or "" for call, member in members.items()}
            yield table("Member", "Meaning", meanings)

    yield "## `Reader`"
    yield first_paragraph(Reader.__doc__)
    for name in READER_METHODS:
        call = "reader" if name == "__call__" else f"reader.{name}"
        yield from entry(f"### `{call}()`", call, getattr(Reader, name))

    for function in (corpus.read_examples, corpus.parse_request):
        name = function.__name__
        yield from entry(f"## `{name}`", f"qafeatures.corpus.{name}", function)


def result_class(function: Callable) -> type[Result] | None:
    returned = inspect.signature(function).return_annotation
    if isinstance(returned, str):
        returned = function.__globals__.get(returned)
    return returned if isinstance(returned, type) and issubclass(returned, Result) else None


def entry(heading: str, call: str, function: Callable) -> Iterator[str]:
    yield heading
    signature = f"{call}({', '.join(parameters(function))})"
    yield f"```text\n{textwrap.fill(signature, 100, subsequent_indent='    ')}\n```"
    yield from docstring(function)


def parameters(function: Callable) -> list[str]:
    """Each parameter as it stands in a signature without annotations, such as `reach=5`."""
    shown = []
    for each in inspect.signature(function).parameters.values():
        if each.kind is each.KEYWORD_ONLY and not any(name[0] == "*" for name in shown):
            shown.append("*")
        if each.name != "self":
            shown.append(str(each.replace(annotation=each.empty)))
    return shown


def docstring(documented: object) -> Iterator[str]:
    """The paragraphs and tables that say in Markdown what a docstring says."""
    text = inspect.getdoc(documented) or ""
    yield SECTION.sub("", text).strip()
    for title, indented in SECTION.findall(text):
        body = textwrap.dedent(indented).strip()
        if title in TABLES:
            items = re.findall(r"^(\S+): (.*(?:\n .*)*)", body, re.MULTILINE)
            yield table(TABLES[title], "When" if title == "Raises" else "Meaning", dict(items))
        elif title == "Example":
            yield f"```{'pycon' if body.startswith('>>>') else 'py'}\n{body}\n```"
        else:
            yield f"**{title}:** {body}"


def table(name: str, meaning: str, rows: dict[str, str]) -> str:
    cells = {key: " ".join(text.split()).replace("|", r"\|") for key, text in rows.items()}
    lines = (f"| `{key}` | {text} |" for key, text in cells.items())
    return "\n".join([f"| {name} | {meaning} |", "|---|---|", *lines])


PAGES = {REFERENCE / "library.md": library_page, REFERENCE / "python.md": python_page}


def current_text(page: Path) -> str:
    opening = page.read_text("utf-8").partition(MARK)[0]
    return opening + MARK + "".join(f"\n{block}\n" for block in PAGES[page]())


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(current_text(page), "utf-8")
