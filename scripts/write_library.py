"""Rebuild the manual's table of built-in features: python -m scripts.write_library"""

import re
from pathlib import Path

from qafeatures.features.base import first_paragraph
from qafeatures.features.finding import library_functions

PAGE = Path(__file__).resolve().parents[1] / "docs/features.md"


def with_current_table(page: str) -> str:
    rows = (
        f"| `{name}` | {first_paragraph(f.__doc__)} |\n" for name, f in library_functions().items()
    )
    table = f"<!-- library -->\n\n| Name | A token's value |\n|---|---|\n{''.join(rows)}\n"
    return re.sub(r"<!-- library -->.*?(?=<!-- end -->)", lambda _: table, page, flags=re.DOTALL)


if __name__ == "__main__":
    PAGE.write_text(with_current_table(PAGE.read_text("utf-8")), "utf-8")
