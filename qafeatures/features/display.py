"""Features as text, for `qafeatures show`: token by token, or in summary."""

from collections.abc import Iterator, Sequence

from qafeatures.corpus import Example
from qafeatures.features.base import checked_values
from qafeatures.features.summary import FeatureSet, summarize_features

_LEGEND = """\
ms, tagging: CPU milliseconds a question, for the values and for the annotations that they need.
To learn which of them may help a model, run `qafeatures screen`."""


def token_tables(given: FeatureSet, examples: Sequence[Example]) -> Iterator[str]:
    """For each question, a heading and a table of each side. A last column marks the answer."""
    questions, vocabulary = given.prepare(examples)
    for question in questions:
        pair = question.pair
        yield f"{question.example.id}: {question.example.question}"
        for side, text in ("question", pair.question), ("passage", pair.passage):
            columns = [[side, *text.words]]
            for name, feature in given.features.items():
                values = checked_values(feature, text, pair, vocabulary)
                columns.append([name, *feature.display(values, vocabulary)])
            if text is pair.passage and question.span:
                gold = range(question.span[0], question.span[1] + 1)
                columns.append(["", *("<- gold" if n in gold else "" for n in range(len(text)))])
            yield _table(list(zip(*columns, strict=True)))


def summary_tables(given: FeatureSet, examples: Sequence[Example]) -> Iterator[str]:
    summaries = list(summarize_features(given, examples))
    if not summaries:
        yield "The config has no feature with values before training."
        return
    rows = [["feature", "values", "ms", "tagging"]]
    for each in summaries:
        tagging = f"{each.tagging_ms:.1f}" if each.tagging_ms else "-"
        rows.append([each.name, each.values, f"{each.own_ms:.2f}", tagging])
    yield _table(rows)
    yield _LEGEND
    yield from (f"warning: {each.name} {each.warning}" for each in summaries if each.warning)


def _table(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
