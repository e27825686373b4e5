import re

import pytest

from qafeatures import pages
from qafeatures.pages import figures, forest, latex, wording

PAGE = """{% extends "pages/base.html.jinja" %}
{% import "pages/parts.html.jinja" as parts %}
{% block title %}{{ name }}{% endblock %}
{% block kind %}trial{% endblock %}
{% block summary %}{{ parts.forest(effects, name, 1) }}{{ parts.notes([note]) }}{% endblock %}
{% block sections %}
{% for id in ("first", "second") %}
<section id="{{ id }}"><h2>{{ name }}</h2>
{% call parts.table(name) %}<tr><td>{{ name }}</td></tr>{% endcall %}
</section>
{% endfor %}
{% endblock %}
"""


def test_a_page_keeps_text_as_text_and_links_to_all_that_it_has(tmp_path, monkeypatch):
    (tmp_path / "trial_page" / "templates").mkdir(parents=True)
    (tmp_path / "trial_page" / "__init__.py").touch()
    (tmp_path / "trial_page" / "templates" / "page.html.jinja").write_text(PAGE)
    monkeypatch.syspath_prepend(tmp_path)
    name = '<i>"A" & B</i>\0'
    effects = [
        forest.Effect(name, 2, 1, 3, "helps", note=name, link="first"),
        forest.Effect("idle", None, None, None, "no verdict"),
    ]
    note = "Set `a<i>` or ` <i>"
    page = pages.render("trial_page", "page.html.jinja", name=name, effects=effects, note=note)
    assert "Set <code>a&lt;i&gt;</code> or ` &lt;i&gt;" in page
    assert "<i>" not in page and "\0" not in page and "&amp;lt;" not in page
    assert "[+1.00, +3.00]" in page
    ids = re.findall(r' id="([^"]+)"', page)
    assert len(set(ids)) == len(ids) == 5
    contents = page[page.index("<nav") : page.index("</nav>")]
    assert re.findall(r'href="#([^"]+)"', contents) == ids[1:]


@pytest.mark.parametrize(
    ("value", "digits", "text"),
    [(-0.04, 1, "-0.04"), (-0.004, 1, "-0.0"), (-1e-14, 2, "+0.00"), (1.26, 1, "+1.3")],
)
def test_rounding_never_changes_a_sign(value, digits, text):
    assert wording.signed(value, digits) == text


def test_latex():
    assert latex.escape("a_b\n50%") == r"a\_b 50\%"
    assert latex.interval(-0.04, 2) == r"{\scriptsize $[-0.04, 2.0]$}"
    lines = [["", latex.spanning(2, "F1")], latex.RULE, ["a", "1", "2"]]
    assert latex.table("lrr", lines, "Scores.", wide=True, label="tab:a").splitlines()[3:] == [
        r"\begin{tabular}{@{}lrr@{}}",
        r"\toprule",
        r" & \multicolumn{2}{c}{F1} \\",
        r"\midrule",
        r"a & 1 & 2 \\",
        r"\bottomrule",
        r"\end{tabular}",
        r"\caption{Scores.}\label{tab:a}",
        r"\end{table*}",
    ]


@pytest.mark.parametrize("ends", [(0, 0), (-0.003, 0.001), (8, 32), (-100, 100)])
def test_an_axis_holds_every_row_and_zero(ends):
    axis = forest.axis([forest.Effect("", ends[0], *ends, "")])
    assert axis.start < min(0, *ends) and max(0, *ends) < axis.end
    assert 0 in axis.ticks and 2 <= len(axis.ticks) <= 7


def test_no_two_lines_look_alike_and_long_names_keep_their_ends():
    assert len({figures.series(number)["color"] for number in range(12)}) == 12
    looks = {(each["color"], each["linestyle"]) for each in map(figures.series, range(40))}
    assert len(looks) == 40
    assert figures.wrap("a" * 200 + "z", 20).endswith("z")
