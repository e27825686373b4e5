import datetime
import io

import openpyxl
import pytest

from qafeatures.corpus import limits, read_examples
from qafeatures.errors import UserError

PASSAGE = "On 9 June 1958 at 7:45, 1,200 fans paid £3.50, or 4,5 marks: 15% more than in 1957."
HEADER = ["Passage", "Question", "Answer"]


def workbook(**sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    return book


def saved(book):
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()


def test_a_workbook_equals_its_csv(read):
    rows = [["Week 2"], [], HEADER, ["Ivo, 7,\nsold figs.", "Who?", "Ivo"], ["Ivo.", "Why?", None]]
    book = workbook(notes=[["Copy each answer."]], labels=rows)
    csv = 'context,question,answer\n"Ivo, 7,\nsold figs.",Who?,Ivo\nIvo.,Why?,\n'
    assert read(saved(book), "3fa9c1") == read(csv, "clean.csv")


@pytest.mark.parametrize(
    ("value", "number_format", "text"),
    [
        (1957, "General", "1957"),
        (1200, "#,##0", "1,200"),
        (0.15, "0%", "15%"),
        (3.5, "[$£-809]#,##0.00", "£3.50"),
        (4.5, "General", "4,5"),
        (datetime.datetime(1958, 6, 9), "d-mmm-yy", "9 June 1958"),
        (datetime.time(7, 45), "h:mm", "7:45"),
    ],
)
def test_a_typed_answer_that_became_a_number_is_the_passages_text(read, value, number_format, text):
    book = workbook(labels=[HEADER, [PASSAGE, "What?", value]])
    book["labels"]["C2"].number_format = number_format
    [example] = read(saved(book), "labels.xlsx")
    assert (example.answer_texts, example.rejection) == ((text,), None)


def test_a_merged_cell_counts_in_each_of_its_rows(labels):
    book = workbook(labels=[HEADER, ["Ivo sold figs.", "Who?", "Ivo"], [None, "What?", "figs"]])
    book["labels"].merge_cells("A2:A3")
    assert labels(saved(book), "labels.xlsx") == [(0, 3), (9, 13)]


def test_one_of_several_sheets_must_be_named(tmp_path):
    path = tmp_path / "labels.xlsx"
    workbook(dev=[HEADER, ["Ivo.", "Who?", "Ivo"]], test=[HEADER, ["Al.", "Who?", "Al"]]).save(path)
    with pytest.raises(UserError, match=r"several sheets: \['dev', 'test'\].*--sheet"):
        read_examples(path)
    with pytest.raises(UserError, match="no sheet 'train'"):
        read_examples(path, sheet="train")
    assert [example.passage for example in read_examples(path, sheet="test")] == ["Al."]


def test_a_workbook_that_cannot_be_read_is_refused(read, monkeypatch):
    content = saved(workbook(labels=[HEADER, ["Ivo.", "Who?", "Ivo"]]))
    with pytest.raises(UserError, match=r"not a whole \.xlsx workbook"):
        read(content[:-200])
    with pytest.raises(UserError, match="is empty"):
        read(saved(workbook()))
    monkeypatch.setattr(limits, "MAX_SHEET_CELLS", 5)
    with pytest.raises(UserError, match="limit of 5 cells"):
        read(content)
    monkeypatch.setattr(limits, "MAX_WORKBOOK_BYTES", 1000)
    with pytest.raises(UserError, match="after decompression"):
        read(content)
