"""Rebuild the manual's table of built-in features: python -m scripts.write_library"""

import re
import sys
from pathlib import Path

from more_itertools import map_reduce

from qafeatures.features.finding import library_functions

PAGE = Path(__file__).resolve().parents[1] / "docs/tasks/features.md"


def row(module: str, names: list[str]) -> str:
    """A family is a module of the library, under the first sentence of its docstring."""
    subject = re.split(r"(?<=[.?])\s", sys.modules[module].__doc__ or "")[0]
    link = f"[{subject}](../../{module.replace('.', '/')}.py)"
    return f"| {link} | {', '.join(f'`{name}`' for name in names)} |\n"


def with_current_table(page: str) -> str:
    functions = library_functions()
    families = map_reduce(functions, lambda name: functions[name].__module__)
    rows = "".join(row(module, names) for module, names in families.items())
    table = f"<!-- library -->\n\n| Family | Features |\n|---|---|\n{rows}\n"
    return re.sub(r"<!-- library -->.*?(?=<!-- end -->)", lambda _: table, page, flags=re.DOTALL)


if __name__ == "__main__":
    PAGE.write_text(with_current_table(PAGE.read_text("utf-8")), "utf-8")
