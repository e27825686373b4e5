"""The summary that ends `qafeatures study` and `qafeatures report`."""

from collections.abc import Iterator

from qafeatures.study.report import notes, phrases
from qafeatures.study.statistics.analysis import Results, VariantResult
from qafeatures.study.statistics.scores import ANSWERABLE
from qafeatures.study.statistics.tuning import describe_setting


def terminal_summary(results: Results) -> str:
    manifest = results.study.manifest
    lines = [phrases.one_line(f"{manifest.name}: F1 on {manifest.verdict_set.name}")]
    for variant in results.all_variants:
        first, *details = map(phrases.one_line, _describe(results, variant))
        lines += [f"  {first}", *(f"      {line}" for line in details)]
    if floor := results.always_abstaining.get(manifest.verdict_set.name):
        lines.append(f"  Always abstaining scores {floor:.2f}.")
    lines += [f"note: {phrases.one_line(note)}" for note in notes.caveats(results)]
    return "\n".join(lines)


def _describe(results: Results, variant: VariantResult) -> Iterator[str]:
    manifest, contrast = results.study.manifest, results.contrast_of(*variant.row)
    scores = variant.scores.get(manifest.verdict_set.name)
    line = f"{variant.row}: {phrases.spread(scores['f1']) if scores else 'no finished run'}"
    if contrast:
        line += (
            f"; against {contrast.reference}: {phrases.verdict(contrast).upper()} "
            f"{phrases.signed(contrast.difference)} {phrases.interval(contrast)} "
            f"{phrases.explanation(contrast, manifest.margin)}"
        )
    yield line
    if contrast and contrast.verdict:
        alone = f"; {phrases.alone(contrast)}" if manifest.family > 1 else ""
        yield f"{phrases.stopped(contrast)}{alone}"
    if scores and ANSWERABLE in scores:
        answerable, avna = (phrases.spread(scores[each]) for each in (ANSWERABLE, "avna"))
        yield f"Answerable F1, with abstaining turned off: {answerable}; AvNA: {avna}"
    for found in results.comparisons_of(variant.row):
        if found.verdict and not found.primary:
            yield phrases.outcome(found)
    if variant.thresholds:
        yield f"no-answer threshold, chosen on the selection set: {phrases.thresholds(variant)}"
    if variant.setting:
        yield f"tuned to {describe_setting(variant.setting)}"
    if cost := phrases.cost(variant):
        yield f"prediction: {cost}"
