"""LaTeX tables that fit one column of a two-column page, with captions that say what they are."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from more_itertools import map_reduce

from qafeatures.evaluation.verdicts import Verdict
from qafeatures.study.report import methods, phrases
from qafeatures.study.statistics.analysis import Results, VariantResult
from qafeatures.study.statistics.comparisons import METRICS, Comparison
from qafeatures.study.statistics.scores import MEASURES

_LATEX = str.maketrans(
    {mark: f"\\{mark}" for mark in "&%$#_{}"}
    # Braces keep these from joining a ligature, or the line break before them.
    | {mark: f"{{{mark}}}" for mark in "[]*-`'"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
    }
)
_MARKS = {Verdict.HELPS: r"\uparrow", Verdict.HURTS: r"\downarrow", Verdict.NEGLIGIBLE: r"\approx"}
_DIFFERENCE = r"\multicolumn{2}{c}{$\Delta$%s [95\%% CI]}"
#: A difference and its interval.
_PAIR = r"r@{\hspace{2pt}}l"

Cells = Callable[[VariantResult], list[str]]


def escape(text: str) -> str:
    return text.translate(_LATEX)


def latex(results: Results) -> str:
    """The scores and verdicts on the primary set."""
    judged = results.study.manifest.verdict_set.name
    measures = [each for each in MEASURES if each != "avna" or results.has_unanswerable]
    counts = {len(variant.seeds) for variant in results.all_variants}
    counted = len(counts) > 1

    def cells(variant: VariantResult) -> list[str]:
        scores = variant.scores.get(judged)
        return [
            *([str(len(variant.seeds))] if counted else []),
            *(f"{scores[measure].mean:.1f}" if scores else "" for measure in measures),
            *_difference(next(iter(results.comparisons_of(variant.row)), None)),
        ]

    headings = ["$n$"] * counted + [MEASURES[measure] for measure in measures]
    method = _method(results, results.study.manifest.family)
    caption = (
        f"Scores on {escape(methods.describe_set(results, judged))}, as means over "
        f"{'$n$ seeds' if counted else phrases.counted(counts.pop(), 'seed')}. {method}"
    )
    # Each score takes about 2.3 em, and the difference with its interval 8.6.
    width = 9.2 + 2.3 * len(measures) + 1.5 * counted
    layout = rf"p{{\dimexpr\columnwidth-{width:.1f}em\relax}}{'r' * len(headings)}{_PAIR}"
    header = [["", *headings, _DIFFERENCE % "F1"]]
    return _table(layout, header, _body(results, cells, len(headings) + 3), caption)


def latex_by_set(results: Results) -> str:
    """The differences in F1 and EM on every test set, with the sets one under another."""
    manifest = results.study.manifest
    body: list[str] = []
    for found in manifest.test_sets:

        def cells(variant: VariantResult, name: str = found.name) -> list[str]:
            on_set = {c.metric: c for c in results.comparisons_of(variant.row) if c.set == name}
            return [cell for metric in METRICS for cell in _difference(on_set.get(metric))]

        title = escape(methods.describe_set(results, found.name))
        body += [r"\midrule"] * bool(body) + [_heading(rf"\textbf{{{title}}}", 5)]
        body += _body(results, cells, 5, references=False)
    primary = escape(phrases.label(manifest, manifest.verdict_set.name))
    caption = (
        f"Differences on every test set. F1 on {primary} is the primary comparison, and the rest "
        f"are a family of their own. {_method(results, None)}"
    )
    layout = rf"p{{\dimexpr\columnwidth-18.4em\relax}}{_PAIR * 2}"
    header = [["", *(_DIFFERENCE % MEASURES[metric] for metric in METRICS)]]
    return _table(layout, header, body, caption)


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
    closed = ", on the seeds at which that comparison stopped" * manifest.ladder
    return (
        rf"$\Delta$ is against {against if len(references) == 1 else 'the row named above it'}"
        f"{closed}. "
        rf"Intervals {phrases.listed(clauses)}. $\uparrow$~helps; $\downarrow$~hurts; "
        rf"$\approx$~within $\pm{manifest.margin:g}$."
    )


def _body(results: Results, cells: Cells, span: int, references: bool = True) -> Iterator[str]:
    """By size, and then by reference where there are several. `references` keeps baselines in."""
    manifest = results.study.manifest
    several = len({variant.reference for variant in manifest.variants} - {None}) > 1
    for size in manifest.every_size:
        if size:
            yield from [r"\midrule"] * (references and size != manifest.sizes[0])
            yield _heading(rf"\textbf{{{size:,}}} training questions", span)
        shown = (v for v in results.all_variants if v.size == size and (references or v.reference))
        for reference, variants in map_reduce(shown, lambda variant: variant.reference).items():
            if reference and several:
                yield _heading(
                    rf"\emph{{against {escape(phrases.label(manifest, reference))}}}", span
                )
            for variant in variants:
                name = escape(phrases.label(manifest, variant.name))
                yield _line([rf"\raggedright\hangindent=1em\hspace{{0pt}}{name}", *cells(variant)])


def _difference(found: Comparison | None) -> list[str]:
    if found is None or found.difference is None:
        return ["", ""]
    mark = _MARKS.get(found.verdict or Verdict.CANNOT_TELL)
    ends = "" if found.low is None else rf"{{\scriptsize $[{found.low:z.1f}, {found.high:z.1f}]$}}"
    return [f"${found.difference:+z.1f}$", ends + (rf"\,${mark}$" if mark else "")]


def _heading(text: str, span: int) -> str:
    return _line([rf"\multicolumn{{{span}}}{{@{{}}p{{\columnwidth}}@{{}}}}{{\raggedright {text}}}"])


def _line(cells: Iterable[str]) -> str:
    return " & ".join(cells) + r" \\"


def _table(layout: str, header: Sequence[Sequence[str]], body: Iterable[str], caption: str) -> str:
    lines = [
        r"% Needs \usepackage{booktabs}.",
        r"\begin{table}[t]",
        r"\centering\footnotesize\setlength{\tabcolsep}{2pt}",
        rf"\begin{{tabular}}{{@{{}}{layout}@{{}}}}",
        r"\toprule",
        *map(_line, header),
        r"\midrule",
        *body,
        r"\bottomrule",
        r"\end{tabular}",
        rf"\caption{{{caption.strip()}}}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"
