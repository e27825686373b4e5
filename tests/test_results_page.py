from scripts import write_results


def test_the_tables_in_the_manual_are_those_of_the_committed_records():
    page = "".join(each.read_text("utf-8") for each in write_results.PAGES)
    studies = {folder.name for folder in (write_results.ROOT / "results").iterdir()}
    assert {block["study"] for block in write_results.BLOCK.finditer(page)} == studies
    assert write_results.with_current_tables(page) == page, "run python scripts/write_results.py"
