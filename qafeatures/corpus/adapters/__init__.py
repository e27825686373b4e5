"""One small adapter for each tool whose files the table of names cannot explain.

An adapter takes a row and its passage. It returns None for a row that is not its tool's.
"""

from qafeatures.corpus.adapters import label_studio, mrqa, spans

#: Each with the plain names of which its tool's rows have at least one.
ANSWER_ADAPTERS = (
    (mrqa.KEYS, mrqa.answers),
    (label_studio.KEYS, label_studio.answers),
    (spans.KEYS, spans.answers),
)
