"""report.html: one file, with no scripts, that fetches nothing."""

import base64
from collections.abc import Mapping, Sequence

import jinja2

from qafeatures.study.report import export, methods, notes, phrases, tables
from qafeatures.study.report.plots import Plot
from qafeatures.study.report.samples import Changes
from qafeatures.study.statistics.analysis import Results
from qafeatures.study.statistics.breakdowns import Breakdown
from qafeatures.study.statistics.scores import MEASURES, NAMES
from qafeatures.study.statistics.tuning import describe_setting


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
        measure_names=NAMES,
        tables=tables,
        phrases=phrases,
        notes=notes.caveats(results),
        methods=methods.paragraph(results),
        describe_setting=describe_setting,
        **export.provenance(results.study, results.standing),
    )
    return phrases.printable(page) + "\n"


def _data_url(svg: str) -> str:
    """As an image, a plot keeps its ids and styles to itself."""
    return "data:image/svg+xml;base64," + base64.b64encode(svg.encode()).decode()
