"""HTML, Markdown and their tables. All the text is model-written."""

import tracemalloc

import pytest

from tests.runtime.extraction.making import place_of, read


def text_of(html):
    return read("a.html", html).text


def rows_of(*rows):
    """Cells are parted by "|", and one that starts with "<" is given whole."""
    cells = ((x if x.startswith("<t") else f"<td>{x}" for x in row.split("|")) for row in rows)
    html = "<table>" + "".join("<tr>" + "".join(row) for row in cells) + "</table>"
    return text_of(html).replace("\u2002", " ").split("\n\n")


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        ('<span style="float:left">I</span>da <b>Br</b><i>andt</i>', "Ida Brandt"),
        ("Flat 40<br>12 Mill\n  Lane", "Flat 40\n12 Mill Lane"),
        ("<div>40</div><div>12</div>", "40\n\n12"),
        ('<span style="display:block">40</span>12', "40\n\n12"),
        ('<p style="display:flex"><span>40</span><span>12</span>', "40 12"),
        (
            "Dun&shy;ferm&shy;line, Tarn<wbr>side and&nbsp;Ho&#x200b;lm",
            "Dunfermline, Tarnside and Holm",
        ),
        ("Rene&#x301;e", "Renée"),
        ("for 8<sup>3</sup> people, 2<sup>32</sup>", "for 8 ³ people, 2³²"),
        ("in 1868<sup>12</sup> and", "in 1868 ¹² and"),
        ('in 1868<sup><a href="#n"><span>[</span>3]</a></sup><sup>[4]</sup>.', "in 1868 ³˒⁴."),
        ('berth 10<a href="#n"><sup>3</sup></a>', "berth 10 ³"),
        ("in 1868<sup>[citation needed]</sup>", "in 1868 [citation needed]"),
        ('<style>.n{vertical-align:super}</style>1868<span class="n">3</span>', "1868 ³"),
        (
            "60 km<sup>2</sup>, 10<sup>-6</sup>, 2<sup>nd</sup>, H<sub>2</sub>O",
            "60 km², 10⁻⁶, 2nd, H2O",
        ),
        ('<ol start="3"><li><p>Oak<li>Elm</ol>', "3. Oak\n\n4. Elm"),
        ('<h2>Fees<a class="headerlink" href="#fees">¶</a></h2>', "Fees"),
        ("<pre>a = 1\nb = 2</pre>", "a = 1\nb = 2"),
        ('Owner<input value="Ida"><input type="hidden" value="7">', "Owner Ida"),
        ("<select><option>Oak<option selected>Elm</select><input type=radio checked>", "Elm ☒"),
        ("<details><summary>Fee</summary>40</details>", "Fee\n\n40"),
        ('<p style="visibility:hidden">a<b style="visibility:visible">b</b>', "b"),
        ('<script></script><p style="opacity:0">Fades in.', "Fades in."),
        ('<b style="display:inline-block">40</b>12<img src="a.png">7', "40 12 7"),
        ('<b style="margin-right:8px">40</b>12', "40 12"),
        ('1868<a href="#n">3</a>, part <a href="#p">4</a>', "1868 ³, part 4"),
        ('1868<b style="position:relative;top:-.5em">3</b>', "1868 ³"),
        ("3<sup>1</sup>/<sub>2</sub> in 1868<sub>2</sub>", "3 1/2 in 1868₂"),
        ('<style>div{background:#123}</style><div><p style="color:white">On blue.', "On blue."),
        ('<body bgcolor="navy"><font color="white">On blue.', "On blue."),
        ('<link rel="stylesheet" href="a.css"><p style="color:white">On what?', "On what?"),
        ('<style media="print">p{display:none}</style><p>On a screen.', "On a screen."),
        ("<font>" * 3000 + "Deep.", "Deep."),
    ],
    ids=lambda value: value[:30],
)
def test_what_a_browser_shows(html, expected):
    assert text_of(html) == expected


@pytest.mark.parametrize(
    "unseen",
    [
        "<del>700</del>",
        "<s>700</s>",
        "<span hidden>700</span>",
        '<span style="DISPLAY: none">700</span>',
        '<span style="font-size:0px">700</span>',
        '<span style="opacity:0">700</span>',
        '<span style="color:#fff;background:white">700</span>',
        '<font color="white">700</font>',
        '<span style="color:transparent">700</span>',
        '<span style="position:absolute;left:-9999px">700</span>',
        '<span style="position:absolute;height:1px;overflow:hidden">700</span>',
        "<style>@media screen and (min-width:9em){b{display:none}}</style><b>700</b>",
        '<span style="text-decoration: red line-through">700</span>',
        '<style>.a{display:none} b.b{display:inline}</style><span class="a b">700</span>',
        "<style>a::x, .b:has(){text-decoration:line-through} .a{text-decoration:line-through}"
        '</style><span class="a">700</span>',
        "<script>700</script><template>700</template><!-- 700 --><noscript>700</noscript>",
    ],
)
def test_hidden_struck_and_deleted_text_is_not_read(unseen):
    assert text_of(f"<title>700</title><p>It is {unseen}750.") == "It is 750."


@pytest.mark.parametrize(
    ("head", "encoding", "name"),
    [
        ('<meta charset="iso-8859-1">', "cp1252", "Hélène’s"),
        ('<meta http-equiv="Content-Type" content="text/html; charset=koi8-r">', "koi8-r", "Ольга"),
        ('<meta charset="shift_jis">', "shift_jis", "山田"),
        ('<?xml version="1.0" encoding="iso-8859-2"?>', "iso-8859-2", "Łukasz"),
        ("", "utf-16", "Hélène"),
        ("", "utf-8", "Hélène"),
    ],
)
def test_the_declared_charset_is_used(head, encoding, name):
    assert text_of(f"{head}<p>{name}".encode(encoding)) == name


def test_a_place_is_a_paragraph_and_frames_are_named():
    document = read("a.html", '<h1>Fees</h1><p> <p>One.<div><p>Two.</div><iframe src="b.html">')
    assert (document.unit, place_of(document, "Two.")) == ("paragraph", 3)
    assert "frames" in document.warning


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        (["<th>Boat|<th>Hull", "Tern|oak"], ["Boat: Tern; Hull: oak."]),
        (["Post|Holder", "Coach|Hugo Pell"], ["Post: Coach; Holder: Hugo Pell."]),
        (["Quay|2019|2020", "North|4|"], ["2020", "Quay: North; 2019: 4."]),
        (["|2019|2020", "North|4|5"], ["North, 2019: 4; 2020: 5."]),
        (["Tenant|Ida Brandt", "Owner|Hugo Pell"], ["Tenant: Ida Brandt.", "Owner: Hugo Pell."]),
        (["<th>Hull|oak", "<th>Built|1868"], ["Hull: oak.", "Built: 1868."]),
        (["<th>Boat|<th>Hull", "<td hidden>x|Tern|<s>elm</s>oak"], ["Boat: Tern; Hull: oak."]),
        (
            ["<th rowspan=2>Boat|<th colspan=2>Fee", "<th>day|<th>week", "Tern|4|20"],
            ["Boat: Tern; Fee day: 4; Fee week: 20."],
        ),
        (
            ["<th>Quay|<th>Boat", "<td rowspan=2>North|Tern", "Heron", "<td colspan=2>Sold"],
            ["Quay: North; Boat: Tern.", "Quay: North; Boat: Heron.", "Sold"],
        ),
        (
            ["Ida Brandt|Chair|Leith", "Al|Clerk|Ayr"],
            ["Ida Brandt: Chair; Leith.", "Al: Clerk; Ayr."],
        ),
        (["Home<br>Map|Built by Ida."], ["Home\nMap", "Built by Ida."]),
        (["Home<br>Fees<br>Map|Built by<br>Ida"], ["Home\nFees\nMap", "Built by\nIda"]),
        (["Home|<table><tr><td>Built by Ida.</table>"], ["Home", "Built by Ida."]),
    ],
)
def test_a_row_is_read_with_its_headings_and_a_layout_cell_by_cell(rows, expected):
    assert rows_of(*rows) == expected


def test_a_long_cell_takes_memory_in_proportion_to_its_length():
    long = "The quay was built of oak. " * 6000
    tracemalloc.start()
    rows = rows_of(f"<th>{long}|<th>Fee", f"<td rowspan=900 colspan=900>{long}|4", *["5"] * 899)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert sum(map(len, rows)) < 2.1 * len(long) and peak < 100 * len(long)


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_markdown_loses_its_inline_markup_and_keeps_its_lines(ending):
    lines = {
        "# The *Tarn* Trust": "# The Tarn Trust",
        "- By the [Holm](https://example.org/a_(b) 'c') **Family**": "- By the Holm Family",
        "  [Fund][1] for ~~700~~750 ![logo](a.png)in 1868<sup>2</sup>.": "Fund for 750 in 1868 ².",
        "": "",
        "| Post | Holder |": "",
        "|---|---|": "",
        "| Coach | [Hugo](h.md) Pell |": "Post:\u2002Coach; Holder:\u2002Hugo Pell.\u2029",
        " ": " ",
        "<!-- The fee is 90. -->": "",
        "[1]: https://example.org": "",
        "Built in 1868[^1], by `[^a]`.": "Built in 1868 ¹, by [^a].",
        "[^1]: Or 1869.": "¹ Or 1869.",
        "  ": "  ",
        "    code_[a](b)": "    code_[a](b)",
        "Plain   text, a_b_c and 2 * 3.": "Plain   text, a_b_c and 2 * 3.",
    }
    assert read("a.md", ending.join(lines)).text == ending.join(lines.values())
