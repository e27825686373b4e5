"""The summary that ends `qafeatures study` and `qafeatures report`."""

from collections.abc import Iterator

from qafeatures.pages.wording import one_line
from qafeatures.study.report import notes, phrases
from qafeatures.study.statistics.analysis import Results, VariantResult
from qafeatures.study.statistics.scores import ANSWERABLE
from qafeatures.study.statistics.tuning import describe_setting


def terminal_summary(results: Results) -> str:
    manifest = results.study.manifest
    lines = [one_line(f"{manifest.name}: F1 on {manifest.verdict_set.name}")]
    if start := results.starting_model:
        lines.append(f"  {one_line(start.name)}, before fine-tuning: {start.f1:.2f}")
    for variant in results.all_variants:
        first, *details = map(one_line, _describe(results, variant))
        lines += [f"  {first}", *(f"      {line}" for line in details)]
    if floor := results.always_abstaining.get(manifest.verdict_set.name):
        lines.append(f"  Always abstaining scores {floor:.2f}.")
    lines += [f"note: {one_line(note)}" for note in notes.caveats(results)]
    return "\n".join(lines)


def _describe(results: Results, variant: VariantResult) -> Iterator[str]:
    manifest, contrast = results.study.manifest, results.contrast_of(*variant.row)
    scores = variant.scores.get(manifest.verdict_set.name)
    line = f"{variant.row}: {phrases.spread(scores['f1']) if scores else 'no finished run'}"
    if contrast:
        line += (
            f"; against {contrast.reference}: {phrases.verdict(contrast).upper()} "
            f"{phrases.amount(contrast)} {phrases.explanation(contrast, manifest)}"
        )
    yield line
    if contrast and contrast.verdict:
        alone = phrases.uncorrected(contrast)
        yield phrases.stopped(contrast) + f"; uncorrected {alone}" * bool(alone)
    if scores and ANSWERABLE in scores:
        answerable, avna = (phrases.spread(scores[each]) for each in (ANSWERABLE, "avna"))
        yield f"Answerable F1, with abstaining turned off: {answerable}; AvNA: {avna}"
    for found in results.comparisons_of(variant.row):
        if found.verdict and not found.primary:
            need = phrases.need(found)
            yield f"{phrases.measure(found)}: {phrases.outcome(found)}" + f"; {need}" * bool(need)
    if variant.thresholds:
        yield f"no-answer threshold, chosen on the selection set: {phrases.thresholds(variant)}"
    if variant.setting:
        yield f"tuned to {describe_setting(variant.setting)}"
    if cost := phrases.cost(results, variant):
        yield f"prediction: {cost}"
