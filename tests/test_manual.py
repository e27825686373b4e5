"""The manual's links lead somewhere, its index is whole, and its reference is current."""

import re
from pathlib import Path

import pytest

import qafeatures
from scripts import write_reference

ROOT = Path(__file__).resolve().parents[1]
MANUAL = sorted((ROOT / "docs").rglob("*.md"))
PAGES = [
    *MANUAL,
    *ROOT.glob("*.md"),
    *ROOT.glob("[a-z]*/README.md"),
    *ROOT.glob("qafeatures/readers/*/README.md"),
]


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)


def links(page):
    """Each local link, as a path and an anchor."""
    for target in re.findall(r'(?:\]\(|src=")(?!\w+://)([^)"\s]+)', prose(page)):
        path, _, anchor = target.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    """The anchors that GitHub makes of the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_to_a_file_and_a_heading():
    broken = [
        f"{page.relative_to(ROOT)} -> {path.name}#{anchor}"
        for page in PAGES
        for path, anchor in links(page)
        if not path.exists() or (anchor and anchor not in anchors(path))
    ]
    assert not broken, "\n".join(broken)


def test_the_pages_that_the_code_names_exist():
    patterns = ("qafeatures/**/*.py", "scripts/**/*.py", "training_config/**/*sonnet")
    code = "".join(file.read_text("utf-8") for pattern in patterns for file in ROOT.glob(pattern))
    named = set(re.findall(r"docs/[\w/-]+\.md", code))
    assert named and not [name for name in named if not (ROOT / name).exists()]


def test_the_index_lists_every_page():
    index = ROOT / "docs/README.md"
    assert not set(MANUAL) - {index, *(path for path, _ in links(index))}


def test_every_folder_of_results_is_explained():
    explained = set(re.findall(r"`(\w+)`", prose(ROOT / "results/README.md")))
    assert not {folder.parent.name for folder in ROOT.glob("results/*/records")} - explained


def test_the_changelog_has_this_version():
    assert f"\n## {qafeatures.__version__}\n" in prose(ROOT / "CHANGELOG.md")


@pytest.mark.parametrize("page", write_reference.PAGES, ids=lambda page: page.name)
def test_the_reference_says_what_the_docstrings_say(page):
    current = write_reference.current_text(page)
    assert page.read_text("utf-8") == current, "run python -m scripts.write_reference"
