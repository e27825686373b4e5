"""LaTeX tables for a two-column page, with captions that say what they are."""

import re
from collections.abc import Callable, Iterator
from itertools import product

from more_itertools import chunked, map_reduce, padded

from qafeatures.evaluation.verdicts import Verdict
from qafeatures.pages import latex
from qafeatures.pages.latex import escape
from qafeatures.pages.wording import counted, listed
from qafeatures.study.report import methods, phrases
from qafeatures.study.statistics.analysis import Results, VariantResult
from qafeatures.study.statistics.comparisons import METRICS, Comparison
from qafeatures.study.statistics.scores import MEASURES

_MARKS = {Verdict.HELPS: r"\uparrow", Verdict.HURTS: r"\downarrow", Verdict.NEGLIGIBLE: r"\approx"}
#: The widths of Computer Modern's characters, a little over, in ems. Any other is a digit's.
_EMS = dict.fromkeys(".[]", 0.3) | dict.fromkeys("+-AEFMN", 0.8) | {",": 0.48, "^": 1.1, " ": 0}
_DIGIT, _GUTTER, _PAIRS_HEADING = 0.54, 0.75, 7.2

Cells = Callable[[VariantResult], list[str]]


class _Verbatim(str):
    """A whole line of the table."""


#: A row's cells, or a heading that spans the table.
Line = list[str] | str
_RULE = _Verbatim(r"\midrule")


def scores(results: Results) -> str:
    """The scores and verdicts on the primary set."""
    manifest = results.study.manifest
    judged = manifest.verdict_set.name
    measures = phrases.measures(results, judged)
    counts = {len(variant.seeds) for variant in results.all_variants}
    uneven = len(counts) > 1

    def cells(variant: VariantResult) -> list[str]:
        found = variant.scores.get(judged)
        return [
            *([str(len(variant.seeds))] if uneven else []),
            *(f"{found[measure].mean:.1f}" if found else "" for measure in measures),
            *_difference(results.main_comparison(variant.row)),
        ]

    headings = ["$n$"] * uneven + [MEASURES[measure] for measure in measures]
    method = _method(results, manifest.family)
    selection = escape(phrases.label(manifest, manifest.selection_set.name))
    chosen = f", each with its best no-answer threshold on {selection}" * manifest.choose_threshold
    caption = (
        f"Scores on {escape(methods.describe_set(results, judged))}, as means over "
        f"{'$n$ seeds' if uneven else counted(counts.pop(), 'seed')}{chosen}. {method}"
    )
    body = list(_body(results, cells))
    if start := results.starting_model:
        untouched = (f"{start.scores[judged][measure]:.1f}" for measure in measures)
        body[:0] = [
            [f"{escape(start.name)}, not fine-tuned", *[""] * uneven, *untouched, "", ""],
            _RULE,
        ]
    return _table(headings, ["F1"], body, caption)


def by_set(results: Results) -> str:
    """The differences in F1 and EM across the page, with the test sets two abreast."""
    manifest = results.study.manifest
    names = [found.name for found in manifest.test_sets]
    abreast = min(2, len(names))
    body: list[Line] = []
    for band in chunked(names, abreast):

        def cells(variant: VariantResult, band: list[str] = band) -> list[str]:
            wanted = product(padded(band, "", abreast), METRICS)
            found = (results.comparison(variant.row, *key) for key in wanted)
            return [cell for each in found for cell in _difference(each)]

        titles = (escape(phrases.label(manifest, name)) for name in band)
        spans = "".join(rf" & \multicolumn{{4}}{{c}}{{\textbf{{{title}}}}}" for title in titles)
        body += [_RULE] * bool(body) + [_Verbatim(rf"{spans} \\")]
        body += _body(results, cells, references=False)
    primary = escape(phrases.label(manifest, manifest.verdict_set.name))
    caption = (
        f"Differences on every test set. F1 on {primary} is the primary comparison, and the rest "
        f"are corrected apart from it. {_method(results, None)}"
    )
    return _table([], [MEASURES[metric] for metric in METRICS] * abreast, body, caption, wide=True)


def _method(results: Results, family: int | None) -> str:
    manifest = results.study.manifest
    references = {variant.reference for variant in manifest.variants if variant.reference}
    if not references:
        return ""
    against = escape(phrases.label(manifest, min(references)))
    corrected = "Bonferroni-corrected" + (f" over {family} comparisons" if family else "")
    clauses = [
        "cover seeds and test articles",
        *([f"are {corrected}"] if family != 1 else []),
        *(["allow for seeds being added in stages"] if manifest.ladder else []),
    ]
    return (
        rf"$\Delta$ is against {against if len(references) == 1 else 'the row named in italics'}. "
        rf"Intervals {listed(clauses)}. $\uparrow$~helps; $\downarrow$~hurts; "
        rf"$\approx$~within $\pm{manifest.margin:g}$."
    )


def _body(results: Results, cells: Cells, references: bool = True) -> Iterator[Line]:
    """By size, and then by reference where there are several. `references` keeps baselines in."""
    manifest = results.study.manifest
    several = len({variant.reference for variant in manifest.variants} - {None}) > 1
    for size in manifest.every_size:
        if size:
            yield from [_RULE] * (references and size != manifest.sizes[0])
            yield rf"\textbf{{{size:,}}} training questions"
        shown = (v for v in results.all_variants if v.size == size and (references or v.reference))
        for reference, variants in map_reduce(shown, lambda variant: variant.reference).items():
            if reference and several:
                yield rf"\emph{{against {escape(phrases.label(manifest, reference))}}}"
            for variant in variants:
                yield [escape(phrases.label(manifest, variant.name)), *cells(variant)]


def _difference(found: Comparison | None) -> list[str]:
    if found is None or found.difference is None:
        return ["", ""]
    mark = _MARKS.get(found.verdict or Verdict.CANNOT_TELL)
    ends = latex.interval(found.low, found.high)
    return [latex.signed(found.difference), ends + (rf"\,${mark}$" if mark else "")]


def _table(
    scores: list[str], differences: list[str], body: list[Line], caption: str, wide: bool = False
) -> str:
    """The names wrap within whatever the figures leave of the column, or if `wide` of the page."""
    rows = [line[1:] for line in body if isinstance(line, list)]
    blank = [*scores, *[""] * 2 * len(differences)]
    widths = [max(map(_width, column)) for column in zip(blank, *rows, strict=True)]
    pairs = map(sum, chunked(widths[len(scores) :], 2))
    taken = sum(widths[: len(scores)]) + sum(max(_PAIRS_HEADING, pair + 0.3) for pair in pairs)
    taken += _GUTTER * len(scores + differences)
    layout = "r" * len(scores) + r"r@{\hspace{2pt}}l" * len(differences)
    spanning = rf"\multicolumn{{{len(widths) + 1}}}{{@{{}}l}}"
    names = rf"\dimexpr\linewidth-{taken:.1f}em\relax"
    environment = "table*" if wide else "table"

    def written(line: Line) -> str:
        if isinstance(line, list):
            return rf"\raggedright\hangindent=1em\hspace{{0pt}}{' & '.join(line)} \\"
        return line if isinstance(line, _Verbatim) else rf"{spanning}{{{line}}} \\"

    paired = (rf"\multicolumn{{2}}{{c@{{}}}}{{$\Delta${name} [95\% CI]}}" for name in differences)
    lines = [
        r"% Needs \usepackage{booktabs}.",
        rf"\begin{{{environment}}}[t]",
        r"\centering\footnotesize\setlength{\tabcolsep}{3pt}",
        rf"\begin{{tabular}}{{@{{}}p{{{names}}}{layout}@{{}}}}",
        r"\toprule",
        " & ".join(["", *scores, *paired]) + r" \\",
        _RULE,
        *map(written, body),
        r"\bottomrule",
        r"\end{tabular}",
        rf"\caption{{{caption.strip()}}}",
        rf"\end{{{environment}}}",
    ]
    return "\n".join(lines) + "\n"


def _width(cell: str) -> float:
    """In ems, of a cell of figures."""
    marked = re.sub(r"\\,\$\\\w+\$", "^", cell)
    plain = re.sub(r"\\scriptsize|[{}$]", "", marked)
    scale = 0.9 if "scriptsize" in cell else 1
    return scale * sum(_EMS.get(character, _DIGIT) for character in plain)
