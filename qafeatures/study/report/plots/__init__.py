"""A study's plots."""

from functools import partial

from qafeatures.pages.figures import Drawing
from qafeatures.study.report.plots.curves import curves, panels_of
from qafeatures.study.report.plots.forest import forest, forest_by_set
from qafeatures.study.report.plots.sizes import by_size
from qafeatures.study.statistics.analysis import Results
from qafeatures.study.statistics.scores import ANSWERABLE

#: Each plot of curves: its measure, and what it is drawn against.
_CURVES = {
    "f1-by-examples": ("f1", "examples"),
    "f1-by-minutes": ("f1", "minutes"),
    "avna-by-examples": ("avna", "examples"),
    "answerable-f1-by-examples": (ANSWERABLE, "examples"),
}
NAMES = {"forest", "sets", "sizes", *_CURVES}


def drawings(results: Results) -> dict[str, Drawing]:
    """The plots that have something to show, by name."""
    manifest = results.study.manifest
    found: dict[str, Drawing] = {}
    if any(contrast.difference is not None for contrast in results.contrasts):
        found["forest"] = partial(forest, results)
        if len(manifest.test_sets) > 1:
            found["sets"] = partial(forest_by_set, results)
    if manifest.sizes and any(variant.scores for variant in results.all_variants):
        found["sizes"] = partial(by_size, results)
    unanswerable = manifest.selection_set.name in results.always_abstaining
    for name, (measure, cost) in _CURVES.items():
        if (measure != "avna" or unanswerable) and panels_of(results, measure):
            found[name] = partial(curves, results, measure, cost)
    return found
