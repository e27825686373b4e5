import re

import pytest

from scripts import write_results
from scripts.smith_claims import GAIN, LEVEL, LOSS, Claim


def test_the_tables_in_the_manual_are_those_of_the_committed_records():
    page = "".join(each.read_text("utf-8") for each in write_results.PAGES)
    assert write_results.with_current_tables(page) == page, "run python -m scripts.write_results"


def test_every_committed_study_has_a_table_or_its_command_in_the_manual():
    pages = (write_results.ROOT / "docs").rglob("*.md")
    page = "".join(each.read_text("utf-8") for each in pages)
    studies = {
        file.parent.name for file in (write_results.ROOT / "results").glob("*/manifest.json")
    }
    blocks = [*write_results.BLOCK.finditer(page), *write_results.SCREENED.finditer(page)]
    reported = re.findall(r"qafeatures report results/(\w+)", page)
    recipes = studies & write_results.RECIPES.keys()
    assert {*(block["study"] for block in blocks), *reported, *recipes} == studies


@pytest.mark.parametrize(
    ("says", "low", "high", "mark"),
    [
        (GAIN, 0.2, 4, "held"),
        (GAIN, -0.2, 4, "unsettled"),
        (GAIN, -4, -0.2, "failed"),
        (LOSS, 0.2, 4, "failed"),
        (LEVEL, -0.9, 0.9, "held"),
        (LEVEL, 0.2, 4, "unsettled"),
        (LEVEL, -30, 30, "unsettled"),
        (LEVEL, 1.2, 4, "failed"),
    ],
)
def test_a_claim_is_marked_by_the_whole_interval(says, low, high, mark):
    assert Claim("", "", says, "", ((low + high) / 2, low, high)).mark == mark
