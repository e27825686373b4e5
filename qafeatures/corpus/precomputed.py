"""Users' own feature values: `{"NAME": [[start, end, value], ...]}` over passage characters."""

import os
from collections.abc import Collection, Sequence
from dataclasses import replace

from qafeatures.corpus.example import Example, Fault, ValueSpan, quote
from qafeatures.corpus.source import decode_line
from qafeatures.errors import UserError

Features = dict[str, tuple[ValueSpan, ...]]

_FLOAT32_MAX = 3.4e38


def parse_features(value: object, passage_length: int) -> Features:
    """Validate a `features` field, which a sheet or a Parquet column may hold as JSON text."""
    if isinstance(value, str):
        try:
            value = decode_line(value) if value.strip() else None
        except Fault as fault:
            raise Fault(f"the features are unreadable: {fault}") from None
    if value is None or value == []:
        return {}
    if not isinstance(value, dict):
        raise Fault(
            f'features must look like {{"NAME": [[start, end, value], ...]}}, not {quote(value)}'
        )
    features = {}
    for name, spans in value.items():
        if not (isinstance(name, str) and name.isprintable()):
            raise Fault(f"the feature name {quote(name)} is not printable text")
        if spans is None:  # Parquet gives every row every name
            continue
        if not isinstance(spans, list | tuple):
            raise Fault(f"feature {quote(name)} must be a list of spans, not {quote(spans)}")
        features[name] = tuple(_parse_span(name, span, passage_length) for span in spans)
    return features


def _parse_span(name: str, span: object, passage_length: int) -> ValueSpan:
    if not (
        isinstance(span, list | tuple)
        and len(span) in (2, 3)
        and all(isinstance(number, int | float) for number in span)
    ):
        problem = "it must be [start, end] or [start, end, value], in numbers"
    elif not 0 <= span[0] < span[1] <= passage_length or span[0] % 1 or span[1] % 1:
        problem = f"offsets must be whole, with 0 <= start < end <= {passage_length}"
    elif len(span) == 3 and not abs(span[2]) <= _FLOAT32_MAX:
        problem = "the value must be a finite 32-bit number"
    else:
        return ValueSpan(int(span[0]), int(span[1]), float(span[2]) if len(span) == 3 else 1.0)
    raise Fault(f"feature {quote(name)} has the span {quote(span)}: {problem}")


def needing_features(example: Example, names: Collection[str]) -> Example:
    """The example, as an error if it lacks one of these features, which would count as zeros."""
    absent = sorted(name for name in names if name not in example.features)
    if example.error or not absent:
        return example
    given = f", which has {quote(sorted(example.features))}" if example.features else ""
    error = (
        f'the precomputed feature {quote(absent[0])} is missing from "features"{given}; '
        f'where it marks nothing, write "features": {{"{absent[0]}": []}}'
    )
    return replace(example, label=None, repaired=False, rejection=error, error=error)


def require_features(
    examples: Sequence[Example], names: Collection[str], path: str | os.PathLike[str]
) -> list[Example]:
    """Apply `needing_features` to each example. A feature that none has is an error in `path`."""
    for name in sorted(names):
        if not any(name in example.features for example in examples):
            raise UserError(
                f'No question in {path} has the precomputed feature "{name}". '
                'Check the name, and give it under "features".'
            )
    return [needing_features(example, names) for example in examples]
