"""Running a correction: a small fitted model that reorders a reader's candidates.

options     the spans that a correction chooses among, and what the model alone says of each
columns     features' values on tokens, as columns that describe those spans
correction  the fitted weights: scoring options with them, and their files in an export

`qafeatures.correcting` fits one, with the same options and columns.
"""
