import datetime
import io
import zipfile

import openpyxl
import pytest

from qafeatures.corpus import limits, read_examples
from qafeatures.corpus.workbook import shown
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


@pytest.mark.parametrize(
    ("value", "number_format", "text"),
    [
        (datetime.time(16, 5), "h:mm AM/PM", "4:05 PM"),
        (datetime.time(0, 0, 9), "[$-409]h:mm:ss AM/PM", "12:00:09 AM"),
        (datetime.time(7, 45), "hh:mm", "07:45"),
        (datetime.time(0, 3, 59), "mm:ss", "03:59"),
        (datetime.timedelta(hours=26, minutes=30), "[h]:mm", "26:30"),
        (datetime.datetime(1958, 6, 9, 7, 45), "m/d/yy h:mm", "1958-06-09 7:45"),
        (datetime.datetime(1958, 6, 9), "yyyy-mm-dd h:mm:ss", "1958-06-09"),
        (501, "00000", "00501"),
        (5550147, "000-0000", "555-0147"),
        (0.345, "0%", "35%"),
        (2.675, "0.00", "2.68"),
        (2.5, "0.0#", "2.5"),
        (1.75, "# ?/?", "1 3/4"),
        (0.5, "# ?/8", "4/8"),
        (-1200, "#,##0_);[Red](#,##0)", "(1,200)"),
        (-3, '0.0" kg"', "-3.0 kg"),
        (61000, "0.0E+00", "6.1E+04"),
        (1e20, "0", "100000000000000000000"),
    ],
)
def test_a_cell_reads_as_its_format_shows_it(value, number_format, text):
    assert shown(value, number_format, ["Room 501."]) == text


def test_the_passage_chooses_among_the_ways_to_show_a_cell():
    assert shown(datetime.time(16), "h:mm AM/PM", ["Tea is at 4pm, or 14:00 PM."]) == "4pm"
    assert shown(datetime.datetime(2024, 3, 4), "d-mmm", ["Add 3/4 of it."]) == "3/4"
    assert shown(0.345, "0%", ["It rose 34.5%."]) == "34.5%"


def test_a_formula_with_no_saved_value_is_no_label(read):
    rows = [["Ivo.", "Who?", "Ivo"], ["Ivo.", "Why?", '=""'], ["Ivo.", "Whom?", "=C2"]]
    book = workbook(labels=[HEADER, *rows, ["=A2", "Who?", "Ivo"], ["Total", "=COUNTA(B2:B5)"]])
    calculated = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(saved(book))) as old, zipfile.ZipFile(calculated, "w") as new:
        for name in old.namelist():  # as a spreadsheet saves a result that is empty text
            new.writestr(name, old.read(name).replace(b'<c r="C3"', b'<c r="C3" t="str"'))
    _, empty, answer, passage = read(calculated.getvalue(), "labels.xlsx")
    assert (empty.label, empty.rejection) == (None, None)
    assert answer.unlabelled
    assert "the answer is a formula with no saved value" in answer.rejection
    assert "the passage is a formula with no saved value" in passage.error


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
