"""Features as text, for `qafeatures show`: token by token, or in summary."""

import math
from collections.abc import Iterator, Sequence

from allennlp.data import Vocabulary

from qafeatures.corpus import Example
from qafeatures.data.fields import metadata_of
from qafeatures.data.marks import features_of
from qafeatures.data.reader import QuestionReader
from qafeatures.data.summary import NEIGHBOURS, summarize_features
from qafeatures.features.feature import checked_values

_LEGEND = f"""\
tokens, gold, near: the marked share of all passage tokens, of the gold answers' tokens, and of the
{NEIGHBOURS} tokens on each side of them. answers: the share of gold answers with a marked token.
ms, tagging: CPU milliseconds a question, for the values and for the annotations that they need."""


def token_tables(reader: QuestionReader, examples: Sequence[Example]) -> Iterator[str]:
    """For each question, a heading and a table of each side. A last column marks the answer."""
    instances = reader.examples_to_instances(examples)
    vocabulary = Vocabulary.from_instances(instances)
    for question in map(metadata_of, instances):
        pair = question.pair
        yield f"{question.example.id}: {question.example.question}"
        for side, text in ("question", pair.question), ("passage", pair.passage):
            columns = [[side, *text.words]]
            for name, feature in features_of(reader).items():
                values = checked_values(feature, text, pair, vocabulary)
                columns.append([name, *feature.display(values, vocabulary)])
            if text is pair.passage and question.span:
                gold = range(question.span[0], question.span[1] + 1)
                columns.append(["", *("<- gold" if n in gold else "" for n in range(len(text)))])
            yield _table(list(zip(*columns, strict=True)))


def summary_tables(reader: QuestionReader, examples: Sequence[Example]) -> Iterator[str]:
    summaries = summarize_features(reader, examples)
    if not summaries:
        yield "The config has no feature with values before training."
        return
    rows = [["feature", "mark", "tokens", "gold", "near", "answers", "ms", "tagging"]]
    for each in summaries:
        shares = each.tokens, each.gold_tokens, each.neighbours, each.answers
        percentages = ("-" if math.isnan(share) else f"{share:.1%}" for share in shares)
        costs = f"{each.own_ms:.2f}", f"{each.tagging_ms:.1f}" if each.tagging_ms else "-"
        rows.append([each.name, each.mark, *percentages, *costs])
    yield _table(rows)
    yield _LEGEND
    yield from (f"warning: {each.name} {each.warning}" for each in summaries if each.warning)


def _table(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
