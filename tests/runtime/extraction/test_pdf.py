"""PDFs drawn from raw operators. All the text is model-written."""

import pytest

from qafeatures.runtime.extraction.document import Unreadable
from tests.runtime.extraction.making import SCAN, lines, pdf, place_of, read, shown, superscript

OPENING = "The trust looks after the quay and its cranes. It met twice in the spring, and then"


def text_of(*pages, **keys):
    return read("a.pdf", pdf(*pages, **keys)).text


@pytest.mark.parametrize(
    ("end", "start", "joined"),
    [
        ("Ruth Okafor-", "Lind", "Ruth Okafor-Lind"),
        ("the har-", "bour master", "the harbour master"),
        ("twenty-", "five owners", "twenty-five owners"),
        ("the years 1914-", "18", "the years 1914-18"),
        ("the board of 3 May", "1961. It", "the board of 3 May 1961. It"),
    ],
)
def test_a_sentence_goes_on_across_a_line_and_a_page(end, start, joined):
    first, second = f"{OPENING} wrote to {end}", f"{start} about the lease."
    expected = f"{OPENING} wrote to {joined} about the lease."
    assert text_of(lines(first, second)) == expected
    assert text_of(lines(first, second, step=26)) == expected  # double-spaced
    document = read("a.pdf", pdf(shown(first, y=100), shown(second)))
    assert (document.text, place_of(document, "about")) == (expected, 2)


@pytest.mark.parametrize("footer", ["Page {} of 3", "{}", "- {} -", "Chapter {0}{0}: Cranes {0}"])
@pytest.mark.parametrize("header", ["Quay Trust Review", "Quay Trust Review, page {}"])
def test_a_sentence_passes_over_footnotes_footers_and_headers(header, footer):
    bodies = [
        lines(OPENING, "gave the order for the new gates to the Tarn", y=160)
        + shown("1 The old gates were of oak.", y=100, size=8),
        shown("Timber Company, which starts in June."),
        shown("The next review is due in May."),
    ]
    pages = [
        shown(header.format(n), y=765) + body + shown(footer.format(n), y=35, x=280)
        for n, body in enumerate(bodies, 1)
    ]
    document = read("a.pdf", pdf(*pages))
    assert "gates to the Tarn Timber Company, which" in document.text
    assert document.text.count("Quay Trust Review") == 1 and "Page" not in document.text
    places = [place_of(document, x) for x in ("Quay Trust", "old gates", "Tarn", "Timber", "due")]
    assert places == [1, 1, 1, 2, 3]


def test_a_date_in_a_header_is_no_page_number():
    assert "1 May 2020" in text_of(shown("1 May 2020", y=765) + shown(OPENING))


def test_a_heading_on_the_next_page_does_not_continue_the_last():
    text = text_of(shown(f"{OPENING} thanked Ida Brandt"), shown("Mooring Fees", size=16))
    assert text.endswith("Ida Brandt\n\nMooring Fees")


def test_a_gap_ends_a_paragraph():
    parts = ["Our rope is supplied by Corran and Sons Ltd.", "Payment Terms", "We pay in June."]
    assert text_of(lines(*parts, step=24)) == "\n\n".join(parts)


def test_columns_drawn_row_by_row_are_read_in_turn():
    left = [
        "The library was founded by Ida",
        "Brandt in 1911. Its reading room",
        "was built by the",
    ]
    left += ["Tarn Timber Company and is", "still in use on most days."]
    right = ["The pool opened again in May", "after a long winter. Its roof was", "mended by Hugo"]
    right += ["Pell at a cost of two thousand", "pounds, which was a gift."]
    rows = enumerate(zip(left, right, strict=True))
    drawn = "".join(shown(a, 700 - 14 * n) + shown(b, 700 - 14 * n, 330) for n, (a, b) in rows)
    assert text_of(drawn).split() == " ".join(left + right).split()


@pytest.mark.parametrize(("count", "step"), [(2, 14), (3, 14), (3, 18)])
def test_short_columns_are_no_table(count, step):
    left = ["The mill was built by the", "Tarn Timber Company.", "It still grinds corn."][:count]
    right = ["The school was founded", "by Ida Brandt, who gave", "400 pounds to it."][:count]
    text = text_of(lines(*left, step=step) + lines(*right, x=320, step=step))
    assert text.split() == " ".join(left + right).split() and " ".join(right) in text


def test_a_header_of_one_page_is_passed_over_and_a_line_in_the_margin_is_not():
    second = shown("Quay Minutes", y=770) + shown("thousand pounds.")
    text = text_of(shown(f"{OPENING} paid 12", y=60), second)
    assert text == f"{OPENING} paid 12 thousand pounds.\n\nQuay Minutes"


@pytest.mark.parametrize("end", ["", "."])
def test_a_note_stays_on_a_page_that_is_one_paragraph(end):
    note = shown("1 Ida paid.", y=100, size=8)
    content = pdf(shown(OPENING + end), lines(*[OPENING] * 3) + note, shown("it closed."))
    document = read("a.pdf", content)
    assert place_of(document, "Ida paid") == 2 and "and then it closed." in document.text


@pytest.mark.parametrize("x", [170, 174, 178])
def test_a_cell_that_runs_into_the_next_makes_no_number(x):
    items = lines("Item", "Crane hire for berth 12", "Shed", "Rope", step=18)
    assert "berth 12 450" in text_of(items + lines("Price", "450", "80", "20", x=x, step=18))


def test_a_watermark_and_spaced_letters_change_no_sentence():
    mark = "q .8 g BT /F 60 Tf .7 .7 -.7 .7 100 330 Tm (DRAFT) Tj ET Q"
    assert text_of(lines(OPENING, "closed.", y=400) + mark) == f"{OPENING} closed.\n\nDRAFT"
    assert text_of(shown(") Tj 2 Tc (Ida Brandt paid 1250")) == "Ida Brandt paid 1250"


@pytest.mark.parametrize(
    ("base", "raised", "expected"),
    [
        ("in 1868", "2", "in 1868 ²"),
        ("in 1868.", "14", "in 1868. ¹⁴"),
        ("by Ida Brandt", "b", "by Ida Brandt ᵇ"),
        ("on 60 m", "2", "on 60 m²"),
        ("for 10", "6", "for 10⁶"),
        ("on the 4", "th", "on the 4th"),
    ],
)
@pytest.mark.parametrize("keys", ["", "/CropBox[40 60 590 760]"])
def test_a_superscript_is_not_glued(base, raised, expected, keys):
    drawn = shown(f"The pier was built {base}{superscript(raised)} of oak.")
    assert text_of(drawn, page_keys=keys) == f"The pier was built {expected} of oak."


def test_a_rotated_page():
    drawn = f"0 1 -1 0 600 0 cm {shown('It was built in 1868' + superscript(2) + ' of oak.', 500)}"
    assert text_of(drawn, page_keys="/Rotate 90") == "It was built in 1868 ² of oak."


def test_an_accent_drawn_over_a_letter_is_part_of_it_and_an_apostrophe_is_not():
    over = ") Tj [(\\{}) {}] TJ (".format
    drawn = shown(f"Ren{over(264, 400)}ee M{over(250, 400)}uller met O\\264Neil—and Ann’s aunt.")
    assert text_of(drawn) == "Renée Müller met O´Neil—and Ann’s aunt."


def test_struck_text_is_not_read_and_underlined_text_is():
    drawn = shown("The rent is") + shown("700", x=128) + shown("750 pounds.", x=146.4)
    expected = "The rent is 750 pounds."
    assert text_of(f"{drawn} 128 703.5 m 146.4 703.5 l S 146.4 698 m 165 698 l S") == expected
    box = "/Rect[128 697 146 710]/QuadPoints[128 710 146 710 128 697 146 697]"
    assert text_of(drawn, annotations=[f"/Subtype/StrikeOut{box}"]) == expected
    assert "700" in text_of(f"{drawn} 20 703.5 m 580 703.5 l S")  # a chart's grid line


@pytest.mark.parametrize("hiding", ["1 g", "3 Tr"])
def test_text_that_leaves_no_mark_is_not_read(hiding):
    drawn = shown("The fee is 40 pounds.") + f"{hiding} {shown('The fee is 90 pounds.', 650)}"
    assert text_of(drawn) == "The fee is 40 pounds."


@pytest.mark.parametrize("grey", [0, 1])
def test_text_under_a_box_is_not_read(grey):
    drawn = shown("The fee is paid by Hugo Pell in June.") + f"{grey} g 160 696 50 14 re f"
    assert text_of(drawn) == "The fee is paid by in June."


def test_white_text_on_a_dark_ground_and_the_text_of_ocr_are_read():
    assert text_of(f"60 690 300 30 re f 1 g {shown('The fee is 40.')}") == "The fee is 40."
    assert text_of(f"{SCAN} 3 Tr {shown('The fee is 40.')}") == "The fee is 40."


def test_a_forms_values_follow_their_labels():
    drawn = lines("The boat is owned by", "The deposit is", "Insured", "Moored", step=30)
    fields = [
        "/Subtype/Widget/FT/Tx/T(a)/V(Ida Brandt)/Rect[180 695 340 713]",
        "/Subtype/Widget/FT/Ch/Ff 131072/T(b)/V(250 pounds)/Rect[150 665 340 683]",
        "/Subtype/Widget/FT/Btn/T(c)/V/Yes/AS/Yes/MK<</CA(4)>>/Rect[120 637 132 649]",
        "/Subtype/Widget/FT/Btn/T(d)/V/Off/AS/Off/MK<</CA(4)>>/Rect[120 607 132 619]",
        "/Subtype/Widget/FT/Tx/T(e)/V(Hugo Pell)/Rect[180 500 340 513]/F 2",
        "/Subtype/FreeText/Contents(Paid on 3 May)/DA(/F 11 Tf)/Rect[72 400 300 420]",
    ]
    assert text_of(drawn, annotations=fields).split("\n\n") == [
        "The boat is owned by Ida Brandt",
        "The deposit is 250 pounds",
        "Insured ☒",
        "Moored ☐",
        "Paid on 3 May",
    ]


@pytest.mark.parametrize(
    ("drawn", "boxes", "expected"),
    [
        (
            shown("I, ____________________, pay ________ pounds."),
            {"Ida Brandt": "82 696 204 712", "250": "232 696 280 712"},
            "I, Ida Brandt, pay 250 pounds.",
        ),
        (shown("Flat 12 pays a fee of"), {"12": "170 695 260 713"}, "Flat 12 pays a fee of 12"),
        (
            lines("Signed by", "Amount", step=50, y=664),
            {"Ida Brandt": "72 675 250 693", "250": "72 625 250 643"},
            "Signed by Ida Brandt\n\nAmount 250",
        ),
    ],
    ids=["on a blank", "also in its label", "above its label"],
)
def test_where_a_value_may_stand(drawn, boxes, expected):
    fields = [f"/Subtype/Widget/FT/Tx/T({x})/V({x})/Rect[{box}]" for x, box in boxes.items()]
    assert text_of(drawn, annotations=fields) == expected


@pytest.mark.parametrize("columns", [2, 3])
def test_a_row_is_read_with_its_headings(columns):
    cells = [["Item", "Crane", "Berth", "Shed"], ["Price", "45", "120", "80"], ["Per", *"ABC"]]
    drawn = "".join(lines(*x, x=72 + 150 * n, step=20) for n, x in enumerate(cells[:columns]))
    assert "Item: Berth; Price: 120" in " ".join(text_of(drawn).split())


def test_pages_that_cannot_be_read_are_named_and_blank_ones_are_not():
    stamped = SCAN + shown("Received 3 May", y=400)
    document = read("a.pdf", pdf(shown(OPENING), SCAN, SCAN, stamped, "", SCAN, shown("Last.")))
    assert document.warning.startswith("pages 2-4, 6 have no readable text")
    assert place_of(document, "Last.") == 7
    small = SCAN.replace("600 0 0 800 0 0", "400 0 0 60 70 600") + shown("Page 2", y=35)
    assert read("a.pdf", pdf(shown(OPENING), small)).warning.startswith("page 2 has")
    with pytest.raises(Unreadable, match="run OCR"):
        text_of(SCAN)


def test_a_locked_or_empty_file_is_called_so_and_a_late_header_is_found():
    content = pdf(shown(OPENING))
    assert read("a.pdf", b"\r\n" + content).text == OPENING
    lock = b"/Encrypt<</Filter/Standard/V 1/R 2/P -4/O(%s)/U(%s)>>/Root" % (b"a" * 32, b"b" * 32)
    for bad, cause in [(content.replace(b"/Root", lock), "password"), (b"", "empty")]:
        with pytest.raises(Unreadable, match=cause):
            read("a.pdf", bad)


def test_no_page_is_beyond_a_limit():
    document = read("a.pdf", pdf(*[""] * 1000, shown("The last page.")))
    assert place_of(document, "The last page.") == 1001
