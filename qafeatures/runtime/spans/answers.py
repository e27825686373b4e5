"""Moved."""

from qafeatures.runtime.spans.lines import Answers, Span  # noqa: F401
