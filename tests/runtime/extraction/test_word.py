"""Word files from raw XML, and RTF. All the text is model-written."""

import pytest

from qafeatures.runtime.extraction import formats
from qafeatures.runtime.extraction.document import Unreadable
from tests.runtime.extraction.making import paragraph, place_of, read, run, table, word

RAISED = '<w:vertAlign w:val="superscript"/>'
WHITE = '<w:color w:val="FFFFFF"/>'
PAGE_BREAK = '<w:r><w:br w:type="page"/></w:r>'
RECORDED_BREAK = "<w:r><w:lastRenderedPageBreak/></w:r>"
STYLES = (
    '<w:style w:styleId="Old"><w:rPr><w:strike/></w:rPr></w:style>'
    '<w:style w:styleId="Older"><w:basedOn w:val="Old"/></w:style>'
    f'<w:style w:styleId="Mark"><w:rPr>{RAISED}</w:rPr></w:style>'
)


def text_of(*blocks, **parts):
    return read("a.docx", word(*blocks, **parts)).text


def field(instructions, result="", data=""):
    mark = '<w:r><w:fldChar w:fldCharType="{}">{}</w:fldChar></w:r>'.format
    return f"{mark('begin', data)}{instructions}{mark('separate', '')}{result}{mark('end', '')}"


@pytest.mark.parametrize(
    ("middle", "expected"),
    [
        ("<w:r><w:br/></w:r>", "40\n12"),
        ("<w:r><w:cr/></w:r>", "40\n12"),
        ("<w:r><w:tab/></w:r>", "40 12"),
        ("<w:r><w:noBreakHyphen/></w:r>", "40-12"),
        ("<w:r><w:softHyphen/></w:r>", "4012"),
        ('<w:r><w:sym w:font="Symbol" w:char="F0B1"/></w:r>', "40±12"),
        (run("1", RAISED) + run("3", RAISED), "40 ¹³ 12"),
        (run("3", '<w:rStyle w:val="Mark"/>'), "40 ³ 12"),
        (run("3", '<w:position w:val="8"/>'), "40 ³ 12"),
        (run("3", '<w:position w:val="3pt"/>'), "40 ³ 12"),
        (run("3", '<w:vertAlign w:val="subscript"/>') + run(" "), "40₃ 12"),
        (run("1", RAISED) + run("/"), "40 1/12"),
        (f'<w:fldSimple w:instr="REF a">{run(" or ")}</w:fldSimple>', "40 or 12"),
        (field("<w:r><w:instrText>REF a</w:instrText></w:r>", run(" or ")), "40 or 12"),
        (field(field("", run("1")), run(" or ")), "40 or 12"),
        (field("", data="<w:ffData><w:checkBox><w:checked/></w:checkBox></w:ffData>"), "40 ☒ 12"),
        (f"<w:sdt><w:sdtPr/><w:sdtContent>{run(' or ')}</w:sdtContent></w:sdt>", "40 or 12"),
        (f"<w:ins><w:hyperlink>{run(' or ')}</w:hyperlink></w:ins>", "40 or 12"),
        (run(" or ", '<w:rStyle w:val="Old"/><w:strike w:val="0"/>'), "40 or 12"),
    ],
)
def test_what_is_shown_between_two_numbers(middle, expected):
    assert text_of(paragraph("Flat 40", middle, "12"), styles=STYLES) == f"Flat {expected}"


@pytest.mark.parametrize(
    "unseen",
    [
        run("700", "<w:strike/>"),
        run("700", "<w:dstrike/>"),
        run("700", "<w:vanish/>"),
        run("700", WHITE),
        run("700", '<w:sz w:val="2"/>'),
        run("700", '<w:rStyle w:val="Older"/>'),
        "<w:del><w:r><w:delText>700</w:delText></w:r></w:del>",
        f"<w:moveFrom>{run('700')}</w:moveFrom>",
    ],
)
def test_hidden_struck_and_deleted_text_is_not_read(unseen):
    assert text_of(paragraph("It is ", unseen, "750."), styles=STYLES) == "It is 750."


def test_white_text_on_a_colour_is_read():
    white, shaded = run("Seen.", WHITE), '<w:shd w:fill="1F3864"/>'
    behind = '<w:r><x:anchor behindDoc="1"/></w:r>'
    for block in (
        paragraph(white, properties=shaded),
        table([f"<w:tcPr>{shaded}</w:tcPr>{paragraph(white)}"]),
        paragraph(f"<w:r><w:txbxContent>{paragraph(white)}</w:txbxContent></w:r>"),
        paragraph(behind) + paragraph(white),
    ):
        assert text_of(block) == "Seen."


def test_notes_boxes_and_headers_are_read_once_and_are_not_counted_as_paragraphs():
    note = '<w:r><w:rPr><w:rStyle w:val="Mark"/></w:rPr><w:{}Reference w:id="2"/></w:r>'.format
    box = f"<w:txbxContent>{paragraph('Mind the step.')}</w:txbxContent>"
    drawing = f"<w:r><x:Choice>{box}</x:Choice><x:Fallback>{box}</x:Fallback></w:r>"
    references = '<w:headerReference r:id="header"/><w:footerReference r:id="footer"/>'
    content = word(
        paragraph("It has berth 10", note("footnote"), note("endnote"), "."),
        paragraph(),
        paragraph("The steps are old.", drawing),
        f'<w:sectPr>{references}<w:headerReference w:type="first" r:id="unused"/></w:sectPr>',
        styles=STYLES,
        footnotes=f'<w:footnote w:id="2">{paragraph("Ida paid.")}</w:footnote>',
        endnotes=f'<w:endnote w:id="2">{paragraph("Hugo built it.")}</w:endnote>',
        header=paragraph("Approved by Mina Roy."),
        footer=paragraph("Page 4 of 9"),
        unused=paragraph("Draft."),
    )
    document = read("a.docx", content)
    assert document.text.split("\n\n") == [
        "Approved by Mina Roy.",
        "It has berth 10 ¹˒².",
        "Ida paid.",
        "Hugo built it.",
        "The steps are old.",
        "Mind the step.",
    ]
    assert (document.unit, place_of(document, "The steps")) == ("paragraph", 2)


@pytest.mark.parametrize(
    ("lines", "joined"),
    [
        (["It passed to the Society for the", "Care of Orchards."], True),
        (["When the last heir died, the estate passed to the Tarn", "Orchard Society."], True),
        (["When the last heir died, the house and all of its con-", "tents were sold."], True),
        (["The house was left to the Tarn", "Orchard Society in May."], True),
        (["The organ was built by Corran &amp;", "Sons of Leith."], True),
        (["Annual Report of the Tarn Orchard Society 2019", "Ida Brandt was in the chair."], False),
        (["The estate is managed and cared for by Ida Brandt", "The house is let."], False),
        (["Tenant of the house and of its gardens: Ida Brandt", "Hugo Pell keeps it."], False),
        (["Dear Ida,", "thank you."], False),
    ],
)
def test_a_paragraph_to_each_line_is_joined_only_within_a_sentence(lines, joined):
    document = read("a.docx", word(*map(paragraph, lines), paragraph("Last.")))
    assert document.text.count("\n\n") == 2 - joined and "-" not in document.text
    assert place_of(document, "Last.") == 3


@pytest.mark.parametrize(
    ("blocks", "unit", "place"),
    [
        ([paragraph("One.")] * 11 + [paragraph("Here.")], "paragraph", 12),
        ([paragraph("One."), paragraph("It is ", RECORDED_BREAK, "Here.")], "page", 2),
        ([paragraph("One.", PAGE_BREAK), paragraph(RECORDED_BREAK, "Here.")], "page", 2),
        ([paragraph("One.", PAGE_BREAK, PAGE_BREAK), paragraph("Here.")], "page", 3),
        ([paragraph("One."), paragraph("Here.", properties="<w:pageBreakBefore/>")], "page", 2),
        ([paragraph("One.", properties="<w:sectPr/>"), paragraph("Here.")], "page", 2),
        ([table(["a", "b"], [paragraph(RECORDED_BREAK, x) for x in ("Here.", "d")])], "page", 2),
        ([paragraph("Overflows. " * 900, PAGE_BREAK), paragraph("Here.")], "paragraph", 2),
    ],
)
def test_a_place_is_a_page_if_the_pages_are_known(blocks, unit, place):
    document = read("a.docx", word(*blocks))
    assert (document.unit, place_of(document, "Here.")) == (unit, place)


def test_clauses_keep_their_numbers():
    level = '<w:lvl w:ilvl="{}"><w:numFmt w:val="{}"/><w:lvlText w:val="{}"/></w:lvl>'.format
    levels = level(0, "decimal", "%1.") + level(1, "decimal", "%1.%2")
    levels += level(2, "lowerRoman", "(%3)")
    numbering = f'<w:abstractNum w:abstractNumId="7">{levels}</w:abstractNum>'
    numbering += '<w:num w:numId="1"><w:abstractNumId w:val="7"/></w:num>'
    item = '<w:numPr><w:ilvl w:val="{}"/><w:numId w:val="1"/></w:numPr>'.format
    blocks = [paragraph("x", properties=item(depth)) for depth in (0, 1, 1, 2, 2, 0, 1)]
    markers = text_of(*blocks, numbering=numbering).replace("x", "").split()
    assert markers == ["1.", "1.1", "1.2", "(i)", "(ii)", "2.", "2.1"]


def test_merged_cells_are_read_in_each_row_that_they_cover():
    def merged(text, how):
        return f"<w:tcPr>{how}</w:tcPr>{paragraph(text)}"

    rows = table(
        [merged("Fees", '<w:gridSpan w:val="3"/>')],
        [paragraph(run(heading, "<w:b/>")) for heading in ("Quay", "Berth 1", "Berth 2")],
        [merged("North", '<w:vMerge w:val="restart"/>'), "40", "45"],
        [merged("", "<w:vMerge/>"), "", "50"],
    )
    assert " ".join(text_of(rows).split()) == (
        "Fees Quay: North; Berth 1: 40; Berth 2: 45. Quay: North; Berth 2: 50."
    )


def test_what_is_not_read_is_named():
    picture = '<w:r><x:inline><x:extent cx="6000000" cy="8000000"/><x:pic/></x:inline></w:r>'
    content = word(paragraph("Seen.", picture, '<w:r><w:commentReference w:id="1"/></w:r>'))
    assert read("a.docx", content).warning == "its comments and large pictures were not read"
    with pytest.raises(Unreadable, match="no text, and its large pictures"):
        text_of(paragraph(picture))


def test_the_limit_counts_the_unpacked_size(monkeypatch):
    monkeypatch.setattr(formats, "MAX_BYTES", 10_000)
    with pytest.raises(Unreadable, match="over the limit"):
        text_of(paragraph("a" * 20_000))


def test_rtf_is_read_or_else_refused_where_it_would_be_misread():
    rtf = r"{\rtf1\ansi\ansicpg1252{\fonttbl{\f0 Arial;}}Ren\'e9e met \u321?ukasz.\par In 1868%s.}"
    document = read("saved-as.doc", rtf % "")
    assert document.text == "Renée met Łukasz.\n\nIn 1868." and place_of(document, "In") == 2
    for unsafe in (r"{\super 3}", r"{\strike 9}", r"{\v 9}", r"{\footnote Ida paid.}"):
        with pytest.raises(Unreadable, match=r"save it as \.docx"):
            read("a.rtf", rtf % unsafe)
