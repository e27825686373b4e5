"""report.html."""

from collections.abc import Mapping, Sequence

from qafeatures import pages
from qafeatures.pages.figures import Plot
from qafeatures.pages.forest import Effect
from qafeatures.study.report import export, methods, notes, phrases
from qafeatures.study.report.samples import Changes
from qafeatures.study.statistics.analysis import Contrast, Results
from qafeatures.study.statistics.breakdowns import Breakdown
from qafeatures.study.statistics.ladder import RUNGS
from qafeatures.study.statistics.scores import NAMES
from qafeatures.study.statistics.tuning import describe_setting


def render(
    results: Results, breakdowns: Sequence[Breakdown], plots: Mapping[str, Plot], changes: Changes
) -> str:
    ranked = _ranked(results.all_contrasts)
    return pages.render(
        __package__,
        "report.html.jinja",
        results=results,
        manifest=results.study.manifest,
        ranked=ranked,
        effects=[_effect(found, number) for number, found in enumerate(ranked, 1)],
        breakdowns=breakdowns,
        plots=plots,
        changes=changes,
        measure_names=NAMES,
        rungs=RUNGS,
        phrases=phrases,
        notes=notes.caveats(results),
        methods=methods.paragraph(results),
        describe_setting=describe_setting,
        **export.provenance(results.standing),
    )


def _ranked(contrasts: Sequence[Contrast]) -> list[Contrast]:
    """From the largest gain, among the rows that share a size and a reference."""
    references = [found.reference for found in contrasts]
    return sorted(
        contrasts,
        key=lambda found: (
            -(found.size or 0),
            references.index(found.reference),
            found.difference is None,
            -(found.difference or 0),
        ),
    )


def _effect(found: Contrast, number: int) -> Effect:
    note = f"vs {found.reference}" + (f", at {found.size:,}" if found.size else "")
    figures = found.difference, found.low, found.high
    return Effect(found.variant, *figures, phrases.verdict(found), note, link=f"verdict-{number}")
