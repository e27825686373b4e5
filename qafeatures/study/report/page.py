"""report.html: one file, with no scripts, that fetches nothing."""

import base64
from collections.abc import Mapping, Sequence

import jinja2

from qafeatures.study.analysis import MEASURES, Results
from qafeatures.study.breakdowns import Breakdown
from qafeatures.study.report import export, tables, wording
from qafeatures.study.report.plots import Plot
from qafeatures.study.report.samples import Changes


def render(
    results: Results, breakdowns: Sequence[Breakdown], plots: Mapping[str, Plot], changes: Changes
) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"count_of": "{:,.0f}".format, "data_url": _data_url}
    page = environment.get_template("report.html.jinja").render(
        results=results,
        manifest=results.study.manifest,
        breakdowns=breakdowns,
        plots=plots,
        changes=changes,
        measures=MEASURES,
        tables=tables,
        wording=wording,
        **export.provenance(results.study),
    )
    return wording.printable(page) + "\n"


def _data_url(svg: str) -> str:
    """As an image, a plot keeps its ids and styles to itself."""
    return "data:image/svg+xml;base64," + base64.b64encode(svg.encode()).decode()
